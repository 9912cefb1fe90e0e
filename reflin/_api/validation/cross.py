"""`cross_validate`: which route serves, the fits that it leaves, and the tally."""

import dataclasses
import inspect
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from reflin._api import frames, inputs
from reflin._api.host import fit
from reflin._api.rows import Rows
from reflin._api.use import log_softmax
from reflin._api.validation import one_out
from reflin._api.validation.folds import by_summaries
from reflin._api.validation.held_out import HeldOut, squared_error
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.state import Status
from reflin._designs.choice import in_quickest_type
from reflin._linalg.factorise import MAX_SIDE
from reflin._methods import Fisher, LeastSquares
from reflin._runtime.compile import device_of

# The options that the closed forms handle, after the one that they vary. Any other means refits.
HANDLED: dict[type, tuple[str, ...]] = {
    LeastSquares: ("ridge", "targets", "penalise_bias"),
    Fisher: ("shrinkage", "threshold", "priors", "ddof", "grid", "pool", "pseudo_inverse"),
}
HANDLED_OF_FIT = {"max_steps", "devices", "backend"}
DEFAULTS = {name: x.default for name, x in inspect.signature(fit).parameters.items()}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CrossValidation:
    """With a grid, each field from `predictions` down has an entry for each value."""

    classes: np.ndarray
    folds: np.ndarray  # each row's, from 0
    grid: dict[str, tuple] | None
    best: Method  # the one with the fewest errors
    predictions: np.ndarray
    errors: Any
    confusion: np.ndarray  # true classes down, and predicted across
    scores: np.ndarray  # what `predict` compares: one for two classes, else one for each
    posterior: np.ndarray | None  # for Fisher's "bayes"
    _best: int

    def __repr__(self) -> str:
        total = np.sum(self.confusion, axis=(-2, -1)).max()
        return (
            f"CrossValidation: {np.min(self.errors):,g} errors of {total:,g} in "
            f"{self.folds.max() + 1:,} folds, for {self.best!r}"
        )


def cross_validate(
    method: Method,
    X: Any,
    labels: Any,
    *,
    folds: Any = 5,
    grid: Mapping[str, Sequence] | None = None,
    positive: Any = None,
    sample_weight: Any = None,
    progress: Callable[[float], object] | None = None,
    **options: Any,
) -> CrossValidation:
    """Predict each row by a fit to the rows outside its fold.

    Args:
        folds: "loo", to leave one row out at a time; how many to deal each class's rows among, in
            turn; or the fold of each row.
        grid: one option of the method and the values to try, such as {"ridge": [0.1, 1, 10]}.
        sample_weight: as in `fit`, and above 0. A row is left out whole, and errors are weighted.
        options: passed to `fit`.
    """
    inputs.check_settings(method, bias=options.get("bias", True))
    options = {name: x for name, x in options.items() if not _is(x, DEFAULTS.get(name, ...))}
    frames.reading_of(X, None)  # which refuses what `fit` would
    X, grid = inputs.as_matrix(X), _as_grid(method, grid)
    weight = inputs.as_weights(sample_weight, X, method)
    if not weight.all():
        raise ValueError("cross_validate predicts every row, so leave out those of weight 0")
    classes, codes = inputs.labelled(labels, X, weight, positive)
    X = X if inputs.is_sparse(X) else in_quickest_type(X)
    inputs.check_finite(X)
    places = _places(folds, codes)
    order, sizes = np.argsort(places, kind="stable"), np.bincount(places)
    members: Any = order[:, None] if sizes.max() == 1 else np.split(order, np.cumsum(sizes)[:-1])
    changes = [{name: x} for name, values in grid.items() for x in values] if grid else [{}]
    tried = (dataclasses.replace(method, **change) for change in changes)
    methods: list = [inputs.in_class_order(each, classes)._detached() for each in tried]
    K, backend, report = len(classes), options.get("backend", "tuned"), progress or (lambda _: None)
    if K == 2 and options.get("multiclass") == "ovo":
        del options["multiclass"]
    data = Rows(X, codes, K, weight, [device_of()], backend=backend)
    with x64():
        for each in methods:
            inputs.numeric(each, weight, K)
        found = _without_fitting(methods, list(grid or ()), data, members, options, report)
    pending = sorted({(i, places[row]) for i, row in np.argwhere(found.winners < 0)})
    for done, (i, fold) in enumerate(pending, start=1):
        try:
            found.take(i, members[fold], _without(members[fold], methods[i], data, options), X)
        except ValueError as error:
            where = f"row {members[fold][0]}" if len(members[fold]) == 1 else f"fold {fold}"
            value = "".join(f" and with {name}={x!r}" for name, x in changes[i].items())
            raise ValueError(f"without {where}{value}: {error}") from None
        report(done / len(pending))

    confusion = np.array([np.bincount(codes * K + row, weight, K * K) for row in found.winners])
    errors = (found.winners != codes) @ weight
    if sample_weight is None:
        confusion, errors = confusion.astype(int), errors.astype(int)
    which, equals = slice(None) if grid else 0, np.flatnonzero(errors == errors.min()).tolist()
    if len(equals) > 1 and isinstance(method, LeastSquares) and "multiclass" not in options:
        equals.sort(key=lambda i: squared_error(methods[i], found.scores[i], data))
    posterior = None
    if all(each._variant == "bayes" for each in methods) and "multiclass" not in options:
        posterior = np.exp(log_softmax(found.scores, found.odds_scale[..., None]))[which]
    return CrossValidation(
        classes=classes,
        folds=places,
        grid=grid,
        best=methods[equals[0]],
        _best=equals[0],
        predictions=classes[found.winners[which]],
        errors=errors if grid else errors.item(),
        confusion=confusion.reshape(-1, K, K)[which],
        scores=(found.scores[..., 1] if K == 2 else found.scores)[which],
        posterior=posterior,
    )


def _is(value: Any, usual: Any) -> bool:
    return type(value) is type(usual) and value == usual


def _as_grid(method: Method, grid: Any) -> dict[str, tuple] | None:
    if grid is None:
        return None
    if not isinstance(grid, Mapping) or len(grid) != 1:
        raise ValueError('grid takes one option and its values, such as {"ridge": [0.1, 1]}')
    ((name, values),) = grid.items()
    if name not in [field.name for field in dataclasses.fields(method)]:
        raise ValueError(f"{method.name} has no option {name!r}")
    if isinstance(values, str) or not np.iterable(values) or not (values := tuple(values)):
        raise ValueError(f"grid needs a list of values for {name}")
    return {name: tuple(x.item() if isinstance(x, np.generic) else x for x in values)}


def _places(folds: Any, codes: np.ndarray) -> np.ndarray:
    n = len(codes)
    if isinstance(folds, str) and folds == "loo":
        return np.arange(n)
    if isinstance(folds, numbers.Integral) and 2 <= int(folds) <= n:
        return np.argsort(np.argsort(codes, kind="stable")) % int(folds)
    if np.shape(folds) == (n,):
        names, places = np.unique(np.asarray(folds), return_inverse=True)
        if len(names) > 1:
            return places
    raise ValueError(
        f'folds must be "loo", a whole number from 2 to {n:,}, or for each of the {n:,} rows one '
        "of two folds or more"
    )


def _without_fitting(
    methods: list, varied: list[str], data: Rows, folds: list, options: dict, report: Callable
) -> HeldOut:
    """What least squares and Fisher can tell from one factorisation, or one for each fold."""
    found, one_at_a_time = HeldOut(len(methods), data), len(folds) == len(data.codes)
    served = [i for i, method in enumerate(methods) if _is_handled(method, one_at_a_time)]
    is_plain = isinstance(data.X, np.ndarray) and min(data.X.shape) <= MAX_SIDE
    if not (served and is_plain and options.keys() <= HANDLED_OF_FIT):
        return found
    name = HANDLED[type(methods[0])][0]
    amounts = {i: float(getattr(methods[i], name) or 0) for i in served}
    if one_at_a_time:
        known = one_out.Leverages(methods[0], data, rotated=any(amounts.values()))
    for group in [served] if varied == [name] else [[i] for i in served]:
        own, values = [methods[i] for i in group], np.array([amounts[i] for i in group])
        if one_at_a_time:
            formula: Any = one_out.least_squares if name == "ridge" else one_out.fisher
            part = formula(own[0], data, values, known)
        else:
            part = by_summaries(own, values, data, folds, report)
        for field, whole in vars(found).items():
            whole[group] = getattr(part, field)
    return found


def _is_handled(method: Any, one_at_a_time: bool) -> bool:
    """Its options must be among those named, and have values that need the rows only once."""
    named = HANDLED.get(type(method), ())
    others = (x for x in dataclasses.fields(method) if x.name not in named)
    if not (named and all(_is(getattr(method, x.name), x.default) for x in others)):
        return False
    if one_at_a_time and "targets" in named:  # that formula takes any
        method = dataclasses.replace(method, targets=None)
    idle_priors = getattr(method, "priors", None) is not None and method.threshold != "bayes"
    return not (method._limits.stream or idle_priors)


def _without(held: np.ndarray, method: Method, data: Rows, options: dict[str, Any]) -> Any:
    """A new fit to the other rows."""
    rows = np.delete(np.arange(len(data.codes)), held)
    codes, present = data.codes[rows], np.unique(data.codes[rows])
    if len(present) < 2:
        raise ValueError("only one class is left")
    own = dict.fromkeys(method._per_row, rows) | dict.fromkeys(method._per_class, present)
    own = {x: np.asarray(v)[at] for x, at in own.items() if np.ndim(v := getattr(method, x))}
    method = dataclasses.replace(method, **own)
    model = fit(method, data.X[rows], codes, sample_weight=data.weight[rows], **options)
    if np.any(np.equal(model.status, Status.DIVERGED)):
        raise ValueError("the fit diverged, so it cannot be scored. Lower the rate, or standardise")
    return model
