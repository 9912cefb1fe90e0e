"""A fitted model: plain NumPy, with no tie to JAX's settings or devices."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from reflin import _migrations, _pickles
from reflin._api.standard import Standard
from reflin._core.method import Method
from reflin._core.numerics import precision
from reflin._core.reading import Reading
from reflin._core.rounding import NO_DIGIT
from reflin._core.state import Cuts, Projection, State, Status, Trace

WARNING_SHARE = 6 / 16  # of the digits
GATHERED = ("weights", "bias", "steps", "updates", "rank", "condition", "counts", "targets")


class ConditioningWarning(UserWarning):
    """The features are so nearly dependent that the weights have lost 6 of 16 digits, or more."""


class Run(NamedTuple):
    """What an iteration needs, besides the model's own fields, to go on as if it had not stopped.

    From `a` down, each has an entry for each discriminant, in the units that the fit saw.
    """

    rows: int | None = None  # a digest of those that were present, if anything depends on them
    options: int | None = None  # likewise
    absent: Any = ()  # the places of the other rows
    a: Any = None  # unless it is the model's weights and bias
    position: Any = None  # unless it is `a`. This and the next four are a `Path`
    unit: Any = None
    best: Any = None
    total: Any = None
    visits: Any = None
    b: Any = None  # Ho-Kashyap's next targets
    J: Any = None


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model:
    """One discriminant for two classes; for more, the fields have one entry for each.

    One against one has a discriminant for each pair, in the order of `itertools.combinations`,
    with the later class positive.
    """

    method: Method
    classes: np.ndarray  # for two, (negative, positive)
    multiclass: str | None  # "ovr", "ovo", "joint", or None for two classes
    weights: Any  # None with a kernel
    bias: Any
    status: Any
    steps: Any
    updates: Any
    rank: Any = None
    condition: Any = None
    counts: np.ndarray | None = None
    targets: np.ndarray | None = None  # Ho-Kashyap's last b; 0 for a row that took no part
    support_vectors: Any = None  # with a kernel, g(x) = Σ coefficients_j·k(support_vectors_j, x)
    coefficients: Any = None
    feature_names: tuple[str, ...] | None = None
    trace: Any = None
    cuts: Any = None
    _projection: Projection | None = None
    _reading: Reading | None = None
    _standard: Standard | None = None  # if the fit saw standardised rows, as a kernel still does
    _run: Run | None = None
    _device: str | None = None

    def __reduce__(self) -> tuple:
        return _pickles.of_model(self)

    def __setstate__(self, pickled_by_an_old_release: dict[str, Any]) -> None:
        fields, run = _migrations.pickled_model(pickled_by_an_old_release)
        vars(self).update(fields, _run=run and Run(**run))

    @property
    def device(self) -> str | None:
        """What `fit` computed on, such as "cpu". It is not stored with the model."""
        return self._device

    @property
    def _width(self) -> int:
        """The number of features."""
        return (self.support_vectors if self.weights is None else self.weights).shape[-1]

    def __repr__(self) -> str:
        statuses = [self.status] if self.multiclass is None else list(self.status)
        tally = [(statuses.count(s), s.name.lower()) for s in dict.fromkeys(statuses)]
        with np.printoptions(precision=6, threshold=12, edgeitems=3, linewidth=88):
            rows = {
                "classes": f"{self.classes} ({self.multiclass or 'the second is positive'})",
                "status": ", ".join(
                    f"{n} {name}" if self.multiclass else name for n, name in tally
                ),
                "steps": self.steps,
                "updates": self.updates if np.any(self.updates) else None,
                "rank": self.rank,
                "weights": self.weights,
                "bias": None if self.weights is None else self.bias,
                "support": None if self.coefficients is None else len(self.support_vectors),
            }
            lines = [
                f"{name:9}{value}".replace("\n", "\n" + " " * 11)
                for name, value in rows.items()
                if value is not None
            ]
            return "\n  ".join([f"Model: {self.method!r}", *lines])


def model_of(
    method: Method,
    classes: np.ndarray,
    multiclass: str,
    states: Sequence[State],
    dtype: np.dtype,
) -> Model:
    """Gather the finished runs, which hold NumPy arrays. A run with no answer raises."""
    two = len(classes) == 2
    statuses = tuple(Status(int(state.status)) for state in states)
    refusals = method._refusals()
    _check_digits(states, dtype)
    if Status.INVALID_INPUT in statuses:  # every other cause has been named by now
        raise ValueError(refusals[Status.INVALID_INPUT])
    if len(set(statuses)) == 1 and statuses[0] in refusals:
        raise ValueError(refusals[statuses[0]])

    def gathered(name: str) -> Any:
        values = [getattr(state, name) for state in states]
        if values[0] is None:
            return None
        stacked = _widened(np.stack(values))
        return stacked if not two else stacked[0] if stacked.ndim > 1 else stacked[0].item()

    if any(state._projection and state._projection.uncrossed for state in states):
        message = 'the two Gaussians do not cross, or one has no spread, so the cut is "bayes"'
        warnings.warn(message, stacklevel=4)
    projection = None
    if (view := states[0]._projection) and (two or multiclass == "ovr"):
        centre, directions, moments = jax.tree.map(_widened, (*view[:2], view.moments))
        projection = Projection(centre, directions, float(view.odds_scale), moments)
    cuts = [_cuts(state._projection) for state in states]
    traces: tuple[Trace | None, ...] = tuple(state.trace for state in states)
    return Model(
        method=method,
        classes=classes,
        multiclass=None if two else multiclass,
        status=statuses[0] if two else statuses,
        trace=traces[0] if two or traces[0] is None else traces,
        cuts=cuts[0] if two else tuple(cuts) if any(cuts) else None,
        _projection=projection,
        **{name: gathered(name) for name in GATHERED},
    )


def _cuts(view: Any) -> Cuts | None:
    """Where the null space decides, the grid is not tried."""
    tried = isinstance(view, Projection) and view.moments and not view.moments.singular
    return jax.tree.map(_widened, view.cuts) if tried else None


def _widened(values: Any) -> Any:
    return values.astype(float) if values.dtype == np.float32 else values


def _check_digits(states: Sequence[State], dtype: np.dtype) -> None:
    """Refuse a fit that rounding has left no digit, and warn of one that has lost many."""
    epsilon = precision(dtype).epsilon
    digits = round(-np.log10(epsilon))
    limit = 10 ** (WARNING_SHARE * digits)
    condition, loss = (
        max(float(getattr(state, name) or 0) for state in states) for name in ("condition", "_loss")
    )
    if loss * epsilon >= NO_DIGIT:
        raise ValueError(f"rounding leaves the fit no digit that is sure: {_cause(states[0])}")
    if condition > max(limit, loss):
        message = (
            f"the features are nearly dependent (condition number {condition:.0e}), which has "
            f"cost the weights at least {np.log10(condition):.0f} of their {digits} digits"
        )
    elif loss > limit:
        lost = f"{np.log10(loss):.0f} of its {digits} digits"
        message = f"the fit may have lost {lost}: {_cause(states[0])}"
    else:
        return
    warnings.warn(message, ConditioningWarning, stacklevel=5)


def _cause(state: State) -> str:
    moments = state._projection and state._projection.moments
    if not (moments and moments.singular):
        return "the ridge or shrinkage is too small for features that depend on each other"
    steps = np.diff(np.sort(moments.means, axis=0), axis=0)
    ratios = np.abs(moments.means).max(axis=0) / np.where(steps > 0, steps, np.inf).min(axis=0)
    return (
        f"column {ratios.argmax()} is constant within classes, and its values are far larger than "
        "its smallest step. Recode it, or use a shrinkage"
    )
