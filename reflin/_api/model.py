"""A fitted model: plain NumPy, with no tie to JAX's settings or devices."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from reflin._core.method import Method
from reflin._core.numerics import precision
from reflin._core.reading import Reading
from reflin._core.state import Cuts, Projection, State, Status, Trace

WARNING_SHARE = 6 / 16  # of the digits


class ConditioningWarning(UserWarning):
    """The features are so nearly dependent that the weights have lost 6 of 16 digits, or more."""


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
    _digest: int | None = None  # of the rows on which a kernel's run may continue
    _states: tuple[State, ...] | None = None  # to continue exactly where the run stopped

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
    feature_names: tuple[str, ...] | None,
    reading: Reading | None = None,
) -> Model:
    """Gather the finished runs, which hold NumPy arrays. A run with no answer raises."""
    two = len(classes) == 2
    statuses = tuple(Status(int(state.status)) for state in states)
    refusals = method._refusals()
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

    condition = gathered("condition")
    _warn_of_lost_digits(condition, gathered("_loss"), states[0].a.dtype)
    projection = None
    if isinstance(view := states[0]._carried, Projection) and (two or multiclass == "ovr"):
        centre, directions, moments = jax.tree.map(_widened, (*view[:2], view.moments))
        projection = Projection(centre, directions, float(view.odds_scale), moments)
    cuts = [_cuts(state._carried) for state in states]
    traces: tuple[Trace | None, ...] = tuple(state.trace for state in states)
    return Model(
        method=method,
        classes=classes,
        multiclass=None if two else multiclass,
        status=statuses[0] if two else statuses,
        condition=condition,
        feature_names=feature_names,
        trace=traces[0] if two or traces[0] is None else traces,
        cuts=cuts[0] if two else tuple(cuts) if any(cuts) else None,
        _projection=projection,
        _reading=reading,
        _states=tuple(state._replace(trace=None) for state in states),
        **{
            name: gathered(name)
            for name in ("weights", "bias", "steps", "updates", "rank", "counts", "targets")
        },
    )


def _cuts(view: Any) -> Cuts | None:
    """Where the null space decides, the grid is not tried."""
    tried = isinstance(view, Projection) and view.moments and not view.moments.singular
    return jax.tree.map(_widened, view.cuts) if tried else None


def _widened(values: Any) -> Any:
    return values.astype(float) if values.dtype == np.float32 else values


def _warn_of_lost_digits(condition: Any, loss: Any, dtype: Any) -> None:
    digits = round(-np.log10(precision(dtype).epsilon))
    limit = 10 ** (WARNING_SHARE * digits)
    if condition is not None and np.max(condition) > limit:
        message = (
            f"the features are nearly dependent (condition number {np.max(condition):.0e}), which "
            f"has cost the weights at least {np.log10(np.max(condition)):.0f} of their "
            f"{digits} digits"
        )
    elif loss is not None and np.max(loss) > limit:
        message = (
            f"the fit may have lost {min(digits, np.log10(np.max(loss))):.0f} of its {digits} "
            "digits: a ridge or shrinkage is too small for dependent features, or a feature that "
            "is constant within classes has values far larger than its smallest step"
        )
    else:
        return
    warnings.warn(message, ConditioningWarning, stacklevel=4)
