"""Least squares and Fisher from a stream of chunks, in memory that does not grow with the rows.

The summary is each class's count and mean, and a d×d root of the within-class scatter. Roots
merge by QR, so the condition number is never squared.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from reflin import _inputs
from reflin._compile import compiled
from reflin._linalg.centred import Means, already_centred, centre
from reflin._linalg.factorise import factorise
from reflin._linalg.regression import regression_on
from reflin._methods import Fisher, LeastSquares, Method
from reflin._model import Model, model_of
from reflin._multiclass import pooled_states
from reflin._numerics import dot
from reflin._samples import Samples
from reflin._state import State, Status, first_of

BLOCK_BYTES = 2**25
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # X, labels and weights


def fit_stream(method: Method, chunks: Iterable[tuple], *, positive: Any = None) -> Model:
    """What `fit` gives on all the chunks together, reading each once.

    Args:
        method: `LeastSquares` with default or balanced targets, or `Fisher` with pooled scatter
            and the midpoint or Bayes threshold. The other options need the rows a second time.
        chunks: pairs (X, labels) or triples (X, labels, sample_weight), of any lengths.
        positive: of two classes, the positive one.
    """
    _inputs.check_method(method)
    with jax.enable_x64(True):
        numeric: Any = method._cast(np.float64)
        _inputs.check_options(numeric)
        _check_one_pass(numeric)
        summary = _Summary()
        for block in _blocks(_checked(chunks, method)):
            summary.add(*block)
        if not summary.places:
            raise ValueError("the stream holds no rows")
        classes, places = _inputs.distinct(np.array(list(summary.places)))
        by_class = np.argsort(places)
        order = _inputs.class_order(classes, summary.means.counts[by_class], positive)
        means = Means(*(values[by_class[order]] for values in summary.means))

        statistics, projection = (means, summary.root, summary.tolerance), None
        if isinstance(method, LeastSquares):
            positives = range(len(classes)) if len(classes) > 2 else [1]
            signs = np.where(np.equal.outer(positives, range(len(classes))), 1.0, -1.0)
            stacked = jax.device_get(_least_squares(numeric, signs, *statistics))
            states = [jax.tree.map(lambda x, k=k: x[k], stacked) for k in range(len(signs))]
        elif len(classes) > 2:
            states, projection = pooled_states(numeric, _classes(numeric, *statistics))
        else:
            states = [jax.device_get(_fisher(numeric, _classes(numeric, *statistics)))]
    return model_of(method, classes[order], "ovr", states, None, projection)


def _check_one_pass(method: Method) -> None:
    if isinstance(method, LeastSquares):
        if method.targets is not None and not isinstance(method.targets, str):
            raise ValueError('a stream takes the default or "balanced" targets, not numbers')
    elif not isinstance(method, Fisher):
        raise ValueError(f"only LeastSquares and Fisher fit from a stream, not {method.name}")
    elif method.threshold in ("grid", "best") or method.pool != "scatter":
        raise ValueError('a stream takes pool="scatter" and the "midpoint" or "bayes" threshold')


def _checked(chunks: Iterable[tuple], method: Method) -> Iterator[Rows]:
    layout = textual = None
    for number, (X, labels, *weight) in enumerate(chunks):
        if len(X) == len(labels) == 0:
            continue
        try:
            names, X = _inputs.column_names(X), _inputs.as_matrix(X)
            layout = layout or (X.shape[1], names)
            if layout != (X.shape[1], names):
                raise ValueError("its columns are not those of the first chunk")
            _inputs.check_finite(X)
            weights = _inputs.as_weights(weight[0] if weight else None, X, method)
            labels = _inputs.as_labels(labels, X)
            textual = isinstance(labels[0], str) if textual is None else textual
            if textual != isinstance(labels[0], str):
                raise ValueError("its labels and the first chunk's are not both text")
        except ValueError as error:
            raise ValueError(f"chunk {number}: {error}") from None
        yield X, labels, weights


def _blocks(chunks: Iterator[Rows]) -> Iterator[Rows]:
    """The same rows in blocks of one size, so that one program serves. The last may be shorter."""
    pieces: list[tuple[np.ndarray, ...]] = []
    size = room = 0
    for rows in chunks:
        size = size or max(rows[0].shape[1], min(2**16, BLOCK_BYTES // rows[0][0].nbytes))
        while len(rows[0]):
            room = room or size
            pieces.append(tuple(values[:room].copy() for values in rows))  # callers reuse buffers
            rows, room = (
                (rows[0][room:], rows[1][room:], rows[2][room:]),
                max(0, room - len(rows[0])),
            )
            if not room:
                yield _joined(pieces)
    if pieces:
        yield _joined(pieces)


def _joined(pieces: list[tuple[np.ndarray, ...]]) -> Rows:
    X, labels, weight = (np.concatenate(values) for values in zip(*pieces, strict=True))
    pieces.clear()
    return X, labels, weight


@dataclasses.dataclass
class _Summary:
    places: dict[Any, int] = dataclasses.field(default_factory=dict)  # of each label in `means`
    means: Any = None
    root: Any = None
    tolerance: float = 0

    def add(self, X: np.ndarray, labels: np.ndarray, weight: np.ndarray) -> None:
        classes, codes = _inputs.distinct(labels)
        places = [self.places.setdefault(label, len(self.places)) for label in classes.tolist()]
        _inputs.distinct(np.array(list(self.places)))  # refuses too many classes early
        K, d = len(self.places), X.shape[1]
        if self.means is None:
            self.means, self.root = Means(np.zeros(0), *np.zeros((2, 0, d))), np.zeros((d, d))
        grown = [np.concatenate([x, np.zeros((K - len(x), *x.shape[1:]))]) for x in self.means]
        data = Samples(X, np.ones(len(X)), weight, _inputs.are_whole_pixels(X, weight))  # type: ignore[arg-type]
        groups = np.array(places, np.int32)[codes]
        self.means, self.root, tolerance = jax.device_get(
            _merged(Means(*grown), self.root, data, groups)
        )
        self.tolerance = max(self.tolerance, tolerance)


@compiled
def _merged(old: Means, root: Array, data: Samples, groups: Array) -> tuple[Means, Array, Array]:
    A = centre(data, groups, len(old.counts))
    factor, new = factorise(A), A.means
    counts = old.counts + new.counts
    share = (new.counts / jnp.where(counts > 0, counts, 1))[:, None]
    origins = jnp.where(old.counts[:, None] > 0, old.origins, new.origins)
    moves = (new.origins - origins) + (new.offsets - old.offsets)
    # The scatter of two groups is their own two, plus that of their means.
    between = jnp.sqrt(old.counts[:, None] * share) * moves
    root = jnp.linalg.qr(jnp.concatenate([root, factor.root, between]), mode="r")
    return Means(counts, origins, old.offsets + share * moves), root, 2 * A.units.tolerance


@compiled
def _classes(method: Fisher, means: Means, root: Array, tolerance: Array) -> Any:
    A = already_centred(root, means.counts.sum(), tolerance)
    return method._classes(A)._replace(means=means)


@compiled
def _fisher(method: Fisher, classes: Any) -> State:
    no_rows: Any = None  # the thresholds that read them have been refused
    state = method._init(_after_one_step(jnp.zeros(1)), no_rows, classes)
    return method._step(state, no_rows, classes)


@compiled
def _least_squares(
    method: LeastSquares, signs: Array, means: Means, root: Array, tolerance: Array
) -> State:
    """Targets are constant within a class, so the root's rows have none and the means have all."""
    roots = jnp.sqrt(means.counts)
    rows = jnp.concatenate([root, roots[:, None] * means.from_overall])
    A = already_centred(rows, means.counts.sum(), tolerance)
    regression = regression_on(A, means, method.ridge)

    def solve(t: Array) -> State:
        targets = t * method._b(t, means.counts)
        level = dot(means.shares, targets)
        w = regression.slopes(A, jnp.pad(roots * (targets - level), (len(root), 0)))
        return method._init(_after_one_step(regression.with_bias(w, level)), A.data, regression)

    return jax.lax.map(solve, signs)


def _after_one_step(a: Array) -> State:
    status = first_of((jnp.isfinite(a).all(), Status.CONVERGED), otherwise=Status.DIVERGED)
    return State(a, status, steps=jnp.ones((), int), updates=jnp.zeros((), int))
