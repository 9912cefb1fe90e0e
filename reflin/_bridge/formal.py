"""The library's own rules on formal vectors: two more designs, whose data are Z3's symbols."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import z3

from reflin import criteria
from reflin._bridge.interpreter import Array, evaluate
from reflin._core.design import Design, Samples
from reflin._core.joint import lead_and_signs
from reflin._core.numerics import dot
from reflin._core.rule import Rule
from reflin._core.scatter import Means
from reflin._core.state import Path, State, Status
from reflin._designs.augmented import Augmented
from reflin._methods import METHODS
from reflin_oracle.proofs._general.rules import Discriminant, Sample, Step
from reflin_oracle.proofs._general.symbols import Symbols, Term

A, G = np.eye(2)


@dataclasses.dataclass
class Rows(Design):
    """Any number of rows. A vector holds the coefficients of two symbols: a, the weights before
    the step, and g, the one new vector that the step asks of the design."""

    rows: Sample
    unknown: dict[str, Any]
    handed: Any = None
    unit: Any = None
    rank = condition = None

    def _new(self, handed: Any) -> Any:
        if self.handed is not None:
            raise NotImplementedError("the proofs allow a step only one new vector")
        self.handed = handed
        return jnp.asarray(G)

    def zeros(self) -> Any:
        return jnp.zeros(2)

    def scores(self, a: Any) -> Any:
        return a[0] * self.rows.score + a[1] * self.unknown["score_of_g"]

    def squares(self) -> Any:
        return self.rows.square

    def combine(self, c: Any) -> Any:
        return self._new(c)

    def combined_sizes(self, c: Any) -> Any:
        return self.unknown["sizes"]

    def sweep(self, rule: Rule, Y: Samples, a: Any, order: Any) -> tuple[Any, Any]:
        """Every visit at once, each with whatever weights the pass has reached by then."""
        margins = Y.t * a[0] * self.rows.score_at_visit
        rho = rule.amount(margins, Y.weight, self.unknown["made"], rule.columns)
        return a + a[0] * self._new(rho * Y.t / a[0]), rho

    def dual(self, gram: Any) -> Self:
        return self

    def expand(self, a: Any, unit: Any, coefficients: Any) -> Any:
        self.unit = unit
        return a / unit

    def primal(self, a: Any) -> Any:
        return self.unit * a

    def inverse(self, Y: Samples, ridge: Any, with_bias: Any = True, reused: bool = False) -> Any:
        if ridge is not None:
            raise NotImplementedError("the proofs know of no ridge")
        return self

    def noise(self, a: Any, b: Any) -> int:
        return 0

    def nearest(self, Y: Samples, inverse: Any, targets: Any) -> tuple[Any, Any, None]:
        return self._new(targets), self.rows.score_of_fit, None


@dataclasses.dataclass
class Moments(Design):
    """Two classes with an invertible S_w. A mean holds its coefficients on some named vectors,
    and weights hold their products with those, so that `dot` pairs the two as it should."""

    means: Means
    products: Any  # uᵀS_w⁻¹v
    rank = condition = 1.0

    def scatter(self, Y: Samples) -> Any:
        return self

    def factorised(self) -> Self:
        return self

    @property
    def means_are_equal(self) -> Any:
        delta = self.means.from_first[1]
        return dot(delta, dot(self.products, delta)) == 0

    def split(self, M: Any) -> tuple[Any, Any]:
        return dot(M, self.products), jnp.zeros_like(M)

    def null_space_first(self, a: Any, M: Any, N: Any, rows: Any) -> tuple[Any, ...]:
        return a, jnp.bool_(False), 0.0


def step(symbols: Symbols, method: str, sample: Sample, **options: Any) -> Step:
    has_kernel = options.get("kernel", "linear") != "linear"

    def run(rule: Any, rows: Sample, unknown: dict[str, Any]) -> Step:
        Y = Samples(Rows(rows, unknown), rows.t, rows.weight)
        dual = method == "dual-perceptron"
        # The dual prepares only the Gram matrix, which is the design's. A kernel holds none.
        prepared = (None if has_kernel else True) if dual else rule._prepare(Y)
        counts = rows.carried if dual else None
        first = rule._init(_state(jnp.asarray(A), unknown)._replace(counts=counts), Y, prepared)
        unit = unknown["unit"]  # what the first state holds may be anything at a later step
        later = {"_path": Path(A / unit, unit), "_b": rows.carried, "_J": unknown["J"]}
        held = {name: x for name, x in later.items() if getattr(first, name) is not None}
        last = rule._step(first._replace(**held), Y, prepared)
        a = rule._answer(last, Y, prepared)
        found = Step(
            kept=a[0],
            scale=a[1],
            handed=Y.X.handed,
            status=_status(last),
            updates=last.updates - first.updates,
            first=rule._answer(first, Y, prepared)[0],
            carried=last.counts,
        )
        if own := last._path:
            begun = first._path.unit * first._path.position[0]
            return found._replace(first=begun, resumes=jnp.all(own.unit * own.position == a))
        if last._b is not None:
            J = rule._criterion(last, Y)
            return found._replace(first=first._b, carried=last._b, criterion=J)
        return found

    unknown = _counters(symbols) | {
        "unit": symbols.positive("unit"),
        "J": symbols.number("J"),
        "sizes": Array(symbols.numbers("size0 size1")),
        "made": Array(symbols.count("made_i"), "n"),
        "score_of_g": Array(symbols.number("gx_i"), "n"),
    }
    symbols.in_examples["unit"] = unknown["unit"] == 1
    rows = Sample(*(Array(term, "n") for term in sample))
    if z3.is_expr(options.get("targets")):
        options["targets"] = Array(options["targets"], "n")
    found = evaluate(symbols, run, METHODS[method](**options), rows, unknown)
    return jax.tree.map(_entry, found)


def fisher(
    symbols: Symbols, products: list[list[Term]], counts: list[Term], **options: Any
) -> Discriminant:
    def run(rule: Any, products: Any, counts: Any, unknown: dict[str, Any]) -> Discriminant:
        # Each mean is an origin plus an offset, split in any way.
        low, delta, _, *arbitrary = np.eye(len(products))
        offsets = np.array(arbitrary)
        means = Means(counts, jnp.asarray([low, low + delta] - offsets), jnp.asarray(offsets))
        Y = Samples(Moments(means, products), None, None)  # type: ignore[arg-type]
        S_w = rule._prepare(Y)
        last = rule._step(_state(jnp.zeros(len(products) + 1), unknown), Y, S_w)
        return Discriminant(last.weights, last.bias, last._projection.odds_scale, _status(last))

    leaves = {name: Array(x) if isinstance(x, list) else x for name, x in options.items()}
    rule = METHODS["fisher"](**leaves)
    return evaluate(symbols, run, rule, Array(products), Array(counts), _counters(symbols))


def joint(symbols: Symbols, scores: list[Term], label: int) -> tuple[Term, list[Term]]:
    lead, signs = evaluate(symbols, lambda s: lead_and_signs(s, jnp.int32(label)), Array(scores))
    return _entry(lead), list(signs)


@dataclasses.dataclass(frozen=True)
class TwoRows(Augmented):
    """X is the products of x_0 with two rows. A w is its products with those same two."""

    def row_times(self, w: Any, i: Any) -> Any:
        return w[i]

    def plus_row(self, w: Any, i: Any, c: Any) -> Any:
        return w + c * self.X

    def lengths_squared(self) -> Any:
        return self.X[0]


def correction(
    symbols: Symbols, products: list[Term], a: list[Term], c: Term, *, bias: bool
) -> tuple[Term, Term, Term]:
    def run(products: Any, a: Any, c: Any) -> tuple[Any, Any, Any]:
        X: Any = TwoRows(products, float, one=int(bias))
        moved = X.add(a, 0, c)
        return X.score(moved, 1), moved[-1], X.squares()

    return jax.tree.map(_entry, evaluate(symbols, run, Array(products), Array(a), c))


def criterion(symbols: Symbols, name: str, *entries: Term) -> tuple[Term, list[Term]]:
    arrays = list(map(Array, entries, ("d", "nd", "n")))
    both = jax.value_and_grad(lambda arrays: getattr(criteria, name)(*arrays))
    return jax.tree.map(_entry, evaluate(symbols, both, arrays))


def _counters(symbols: Symbols) -> dict[str, Any]:
    return {name: symbols.count(name) for name in ("steps", "updates")}


def _state(a: Any, unknown: dict[str, Any]) -> State:
    return State(a, jnp.int32(Status.RUNNING), unknown["steps"], unknown["updates"])


def _status(state: State) -> dict[str, Any]:
    return {status.name.lower(): state.status == status for status in Status}


def _entry(terms: Any) -> Term:
    return terms if z3.is_expr(terms) else terms.item()
