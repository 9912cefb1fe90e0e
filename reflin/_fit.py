"""The host door: any labels, float64 whatever JAX's own setting, clear errors, and NumPy out."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from reflin import _inputs, _multiclass
from reflin._methods import Fisher, Method
from reflin._model import Model, model_of
from reflin._state import State, Status


def fit(
    method: Method,
    X: Any,
    labels: Any,
    *,
    max_steps: int = 1000,
    positive: Any = None,
    multiclass: str = "ovr",
    sample_weight: Any = None,
    start: Any = None,
    trace: bool = False,
    feature_names: Sequence[str] | None = None,
    devices: Sequence[Any] | None = None,
    progress: Callable[[float], object] | None = None,
) -> Model:
    """Fit a method to labelled samples. Look at the model's `status` to see how the run ended.

    Args:
        X: (n, d) samples.
        labels: (n,) classes, of any type that sorts.
        max_steps: the cap on passes over the data, in this call.
        positive: of two classes, the positive one. By default the later in sorted order.
        multiclass: for more than two classes, one against the rest ("ovr") or against one ("ovo").
            Under "ovr" Fisher pools the scatter of all classes.
        sample_weight: how many times each row counts. Least squares, its descent and Fisher take
            any weights; the other methods take 0 and 1.
        start: a vector (w, w0), a row of them for each discriminant, or a model to continue.
        trace: keep the weights, the criterion and the training errors after each step.
        feature_names: by default a DataFrame's columns.
        devices: JAX devices. They share the rows, or the classes of a single-sample method.
        progress: called with the share of the work that is done.
    """
    _inputs.check_method(method)
    _inputs.check_max_steps(max_steps)
    if multiclass not in ("ovr", "ovo"):
        raise ValueError(f'multiclass must be "ovr" or "ovo", not {multiclass!r}')
    names = _inputs.column_names(X) if feature_names is None else tuple(map(str, feature_names))
    X = _inputs.as_matrix(X)
    if names is not None and not len(set(names)) == len(names) == X.shape[1]:
        raise ValueError(f"feature_names must be {X.shape[1]} different names, one for each column")
    weight = _inputs.as_weights(sample_weight, X, method)
    classes, codes = _inputs.distinct(_inputs.as_labels(labels, X))
    order = _inputs.class_order(classes, np.bincount(codes, weight), positive)
    classes, codes = classes[order], order[codes]
    X = _inputs.in_quickest_type(X)
    _inputs.check_finite(X)

    with jax.enable_x64(True):
        numeric = method._cast(np.float64)
        _inputs.check_options(numeric)
        count = _multiclass.discriminants(len(classes), multiclass)
        job = _multiclass.Job(
            numeric,
            X,
            codes,
            weight,
            starts=_starts(start, classes, names, (count, X.shape[1] + 1)),
            devices=list(devices or [None]),
            max_steps=max_steps,
            trace=trace,
            progress=progress or (lambda _: None),
        )
        projection = None
        if len(classes) > 2 and multiclass == "ovo":
            states = _multiclass.one_against_one(job)
        elif len(classes) > 2 and isinstance(method, Fisher):
            states, projection = _multiclass.pooled_fisher(job)
        else:
            states = _multiclass.one_against_rest(job)
    return model_of(method, classes, multiclass, states, names, projection)


def _starts(
    start: Any, classes: np.ndarray, names: tuple[str, ...] | None, shape: tuple[int, int]
) -> Sequence[Any]:
    """Where each discriminant begins."""
    if start is None:
        return [None] * shape[0]
    if isinstance(start, Model):
        if start.classes.tolist() != classes.tolist():
            raise ValueError(
                f"start has the classes {start.classes}, and the labels have {classes}"
            )
        if names and start.feature_names and names != start.feature_names:
            raise ValueError("start was fitted on other features, or on the same in another order")
        states = start._states or _states_of_saved(start)
        if len(states) != shape[0]:
            raise ValueError(f'start was fitted with multiclass="{start.multiclass}"')
        return states
    a = np.asarray(start, np.float64)
    if a.shape not in (shape, shape[1:]) or not np.isfinite(a).all():
        raise ValueError(f"start needs {shape[1] - 1} finite weights and then the bias")
    return list(np.broadcast_to(a, shape))


def _states_of_saved(model: Model) -> list[State]:
    """A file holds the weights and the counters, but not what a method carries between steps."""
    a = np.column_stack([np.atleast_2d(model.weights), np.atleast_1d(model.bias)])
    state: Any = functools.partial(State, _origin=(model.method.name,))
    counters = zip(a, np.atleast_1d(model.steps), np.atleast_1d(model.updates), strict=True)
    return [state(a, np.int32(Status.RUNNING), steps, updates) for a, steps, updates in counters]
