"""The space of the joint rule, in which a vector is the K discriminants end to end."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from reflin._core.design import Design, Samples, static
from reflin._core.joint import lead_and_signs
from reflin._core.numerics import differentiated_as, platform
from reflin._core.rule import Rule
from reflin._designs.augmented import Augmented
from reflin._designs.dense import Dense
from reflin._runtime.compile import one_visit


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Kesler(Design):
    """Its tasks have t = 1 throughout. A score is the lead of a row's class over its rival."""

    X: Augmented
    labels: Array
    classes: int = static()

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.classes * (self.X.shape[1] + 1) - 1

    @property
    def epsilon(self) -> float:  # type: ignore[override]
        return self.X.epsilon

    def zeros(self) -> Array:
        return jnp.tile(self.X.zeros(), self.classes)

    def scores(self, a: Array) -> Array:
        return lead_and_signs(self._each(self.X.scores, a), self.labels)[0]

    def predicts_positive(self, a: Array) -> Array:
        return self._each(self.X.scores, a).argmax(axis=1) == self.labels

    def scores_and_sizes(self, a: Array) -> tuple[Array, Array]:
        scores, sizes = self._each(self.X.scores_and_sizes, a)
        return lead_and_signs(scores, self.labels)[0], 2 * sizes.max(axis=1)

    def add(self, a: Array, i: Array, c: Array) -> Array:
        W, w0 = self._split(a)
        _, signs = lead_and_signs(self.X.row_times(W, i) + w0, self.labels[i])
        return self._joined(self.X.plus_row(W, i, c * signs), w0 + self.X.one * c * signs)

    def sweep(self, rule: Rule, Y: Samples, a: Array, order: Any) -> tuple[Array, Array]:
        return self._walk(rule, Y.weight, a, order)[:2]

    def combine_along(self, start: Array, order: Array, amounts: Array, c: Array) -> Array:
        """The rivals are found by taking the pass again."""
        by_row = jnp.zeros_like(amounts).at[order].set(amounts)
        replay = Rule(Partial(_as_before), columns=(by_row,))
        rivals = self._walk(replay, jnp.ones_like(c), start, order)[2]
        rivals = jnp.zeros_like(rivals).at[order].set(rivals)

        def of_class(k: Array) -> Array:
            return self.X.combine(jnp.where(self.labels == k, c, jnp.where(rivals == k, -c, 0)))

        return lax.map(of_class, jnp.arange(self.classes)).ravel()

    def _walk(self, rule: Rule, weight: Array, a: Array, order: Any) -> tuple[Array, Array, Array]:
        rows = jnp.arange(len(weight)) if order is None else order
        tuned = self.X.natively(functools.partial(_walk, True), a.size)
        return differentiated_as(functools.partial(_walk, False), tuned)(
            self, rule, weight, a, rows
        )

    def _each(self, function: Any, a: Array) -> Any:
        """A column for each class."""
        return jax.tree.map(jnp.transpose, lax.map(function, a.reshape(self.classes, -1)))

    def _split(self, a: Array) -> tuple[Array, Array]:
        A = a.reshape(self.classes, -1)
        return A[:, :-1].T, A[:, -1]

    def _joined(self, W: Array, w0: Array) -> Array:
        return jnp.column_stack([W.T, w0]).ravel()


def _as_before(_margin: Array, _made: Array, amount: Array) -> Array:
    return amount


def _walk(
    tuned: bool, Z: Kesler, rule: Rule, weight: Array, a: Array, rows: Array
) -> tuple[Array, ...]:
    """One pass: `a` after it, and the ρ and the rival of each visit."""

    def visit(carry: tuple, i: Array) -> tuple[tuple, tuple[Array, Array]]:
        W, w0, made = carry
        lead, signs = lead_and_signs(Z.X.row_times(W, i) + w0, Z.labels[i])
        rho = rule.amount(lead, weight[i], made, [column[i] for column in rule.columns])
        if tuned and isinstance(Z.X, Dense) and platform() == "cpu":
            W = lax.cond(rho != 0, lambda: Z.X.plus_row(carry[0], i, rho * signs), lambda: carry[0])
        else:  # sparse rows skip a ρ of 0 by themselves, and on a GPU a branch waits for the host
            W = Z.X.plus_row(W, i, rho * signs)
        return (W, w0 + Z.X.one * rho * signs, made + (rho != 0)), (rho, signs.argmin())

    start = *Z._split(a), jnp.zeros((), int)
    each = Z.X.natively(visit, a.size, one_visit) if tuned else visit
    (W, w0, _), visits = lax.scan(each, start, rows)
    return Z._joined(W, w0), *visits
