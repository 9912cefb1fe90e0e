"""The path that a perceptron's weights take, and which point of it to `keep`."""

import dataclasses
from typing import Any, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from reflin import criteria
from reflin._core.design import Design, Samples, Vector
from reflin._core.method import Limits, Method
from reflin._core.numerics import only_if
from reflin._core.state import Path, State

Keep = Literal["last", "best", "pocket", "average"]
Pocket = tuple[Vector, Array]  # some weights, and how many mistakes they make


class Pass(NamedTuple):
    """What one step of a rule did."""

    a: Vector
    status: Array
    amounts: Array  # for each visit to a sample, 0 unless it was corrected
    order: Array | None = None  # the row of each visit, if not in turn
    visited: Array | bool = True  # which visits were made, if the pass was cut short


class PerceptronFamily(Method):
    """Wraps a rule, `_pass`, that knows nothing of units or of `keep`."""

    _lengths: ClassVar[tuple[str, ...]]  # the options that scale with the weights

    rate: Array
    keep: Keep

    @property
    def _limits(self) -> Limits:
        return super()._limits._replace(update=None)

    @property
    def _variant(self) -> str:
        return self.keep

    def _pass(self, a: Vector, Y: Samples[Design], state: State, prepared: Any) -> Pass:
        raise NotImplementedError

    def _init(self, state: State, Y: Samples[Design], prepared: Any) -> State:
        if state._path is not None:
            return state
        # Exact arithmetic has no tie to round away.
        unit = jnp.where(jnp.all(state.a == 0) & (Y.X.epsilon > 0), self.rate, 1)
        path = Path(state.a / unit, unit)
        if self.keep == "average":
            path = path._replace(total=Y.X.zeros(), visits=jnp.zeros_like(unit))
        if self.keep in ("best", "pocket"):
            path = path._replace(best=path.position)
        return state._replace(_path=path)

    def _step(self, state: State, Y: Samples[Design], prepared: Any) -> State:
        path = state._path
        in_units = {name: getattr(self, name) / path.unit for name in self._lengths}
        done = dataclasses.replace(self, **in_units)._pass(path.position, Y, state, prepared)
        a = path.unit * done.a
        if self.keep == "average":
            total, visits = _visited(Y, path.position, done) if self._sequential else (done.a, 1)
            path = path._replace(total=path.total + total, visits=path.visits + visits)
            a = path.unit * path.total / path.visits
        if self.keep in ("best", "pocket"):
            pocket = path.best, _mistakes(Y, path.best)
            if self.keep == "pocket" and self._sequential:
                pocket = _after_each_correction(Y, pocket, path.position, done)
            best, _ = _offered(Y, pocket, done.a)
            first = (state.steps == 0) & (self.keep == "best")
            path = path._replace(best=jnp.where(first, done.a, best))
            a = jnp.where(jnp.isfinite(done.a).all(), path.unit * path.best, jnp.nan)
        return self._counted(state, done)._replace(a=a, _path=path._replace(position=done.a))

    def _counted(self, state: State, done: Pass) -> State:
        updates = state.updates + jnp.sum(done.amounts != 0)
        return state._replace(status=done.status, updates=updates)

    def _criterion(self, state: State, Y: Samples[Design]) -> Array:
        return Y.total(criteria._perceptron_terms(Y.margins(state.a)))


def _mistakes(Y: Samples[Design], a: Vector) -> Array:
    return Y.count(Y.margins(a) <= 0)


def _offered(Y: Samples[Design], pocket: Pocket, a: Vector) -> Pocket:
    """The later weights win a tie."""
    (best, fewest), mistakes = pocket, _mistakes(Y, a)
    return jnp.where(mistakes > fewest, best, a), jnp.minimum(fewest, mistakes)


def _after_each_correction(Y: Samples[Design], pocket: Pocket, start: Vector, done: Pass) -> Pocket:
    """Retraces a pass, and offers the pocket each vector that it went through."""

    def visit(carry: tuple[Vector, Pocket], at: tuple[Array, Array]) -> tuple[Any, None]:
        def corrected() -> tuple[Vector, Pocket]:
            a = Y.X.add(carry[0], i, rho * Y.t[i])
            return a, _offered(Y, carry[1], a)

        i, rho = at
        return only_if(rho != 0, corrected, carry), None

    order = jnp.arange(len(Y.t)) if done.order is None else done.order
    return lax.scan(visit, (start, pocket), (order, done.amounts))[0][1]


def _visited(Y: Samples[Design], start: Vector, done: Pass) -> tuple[Vector, Array]:
    """The sum of the weights after each visit of a pass, and the number of visits."""
    order = jnp.arange(len(Y.t)) if done.order is None else done.order
    visited = Y.present[order] & done.visited
    # A correction stays in the weights for its own visit and every later one.
    remaining = jnp.cumsum(visited[::-1].astype(Y.t.dtype))[::-1]
    lasting = jnp.zeros_like(Y.t).at[order].set(done.amounts * remaining)
    corrections = Y.X.combine_along(start, order, done.amounts, lasting * Y.t)
    return remaining[0] * start + corrections, remaining[0]
