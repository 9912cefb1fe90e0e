"""The host door: any labels, float64 whatever JAX's own setting, clear errors, and NumPy out."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import jax
import numpy as np

from reflin._api import cautions, frames, inputs, kernels, narrowing, tasks
from reflin._api.model import Model, model_of
from reflin._api.rows import Rows
from reflin._api.run import Runner
from reflin._api.validation.ridge import with_chosen_ridge
from reflin._core.conditions import conditions, require
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.state import State, Status
from reflin._designs.choice import has_exact_scatter, in_quickest_type
from reflin._designs.compile import device_of
from reflin._designs.threads import one_blas_thread
from reflin._methods import LeastSquares


def fit(
    method: Method,
    X: Any,
    labels: Any,
    *,
    max_steps: int = 1000,
    positive: Any = None,
    multiclass: str = "ovr",
    bias: bool = True,
    sample_weight: Any = None,
    start: Any = None,
    trace: bool = False,
    feature_names: Sequence[str] | None = None,
    devices: Sequence[Any] | None = None,
    progress: Callable[[float], object] | None = None,
    backend: str = "tuned",
    dtype: Any = "float64",
) -> Model:
    """Fit a method to labelled samples. Look at the model's `status` to see how the run ended.

    Args:
        X: (n, d) samples, dense or one of SciPy's sparse matrices.
        labels: (n,) classes, of any type that sorts.
        max_steps: the cap on passes over the data, in this call.
        positive: of two classes, the positive one. By default the later in sorted order.
        multiclass: for more than two classes, one against the rest ("ovr") or against one ("ovo").
            Under "ovr" Fisher pools the scatter of all classes. The perceptron also has the
            "joint" rule, which corrects a sample's class and its best rival together.
        bias: False holds w0 at 0, so that the boundary meets the origin.
        sample_weight: how many times each row counts. Least squares, its descent and Fisher take
            any weights; the other methods take 0 and 1. A row of weight 0 may hold anything.
        start: a vector (w, w0), a row of them for each discriminant, a model to continue, or
            `numpy.random.default_rng(seed)` to draw each number from the standard normal.
        trace: keep the weights, the criterion and the training errors after each step.
        feature_names: by default a DataFrame's columns.
        devices: JAX devices. They share the rows, or the classes of a single-sample method.
        progress: called with the share of the work that is done.
        backend: "dense" is the plain reference, which holds X whole in floats on one device.
        dtype: of the computation. "float32" is for devices on which float64 is slow.
    """
    inputs.check_method(method)
    inputs.check_max_steps(max_steps)
    _check_choices(method, multiclass, bias)
    dtype = narrowing.as_dtype(dtype)
    names = frames.column_names(X) if feature_names is None else tuple(map(str, feature_names))
    reading, sparse = frames.reading_of(X, names), inputs.is_sparse(X)
    devices = list(devices or [jax.local_devices(backend="cpu")[0] if sparse else device_of(X)])
    X = inputs.as_matrix(X)
    _check_place(sparse, backend, dtype, devices)
    if names is not None and not len(set(names)) == len(names) == X.shape[1]:
        raise ValueError(f"feature_names must be {X.shape[1]} different names, one for each column")

    weight = inputs.as_weights(sample_weight, X, method)
    classes, codes = inputs.classes_of(inputs.as_labels(labels, X, weight), weight, positive)
    inputs.check_not_measurements(classes, len(codes))
    method = inputs.in_class_order(method, classes)
    X = inputs.without_absent_rows(X, weight)
    X = X if sparse else in_quickest_type(X)
    inputs.check_finite(X)
    rows = Rows(X, codes, weight, devices, backend, bias)
    if isinstance(method, LeastSquares) and isinstance(method.ridge, str):
        with x64(), jax.default_device(devices[0]):
            method = with_chosen_ridge(method, rows)

    threads = nullcontext() if method._sequential else one_blas_thread(min(X.shape))
    with x64(), jax.default_device(devices[0]), threads:
        narrowing.check_range(X, weight, dtype)
        numeric = inputs.fitted_to(method._cast(dtype), weight, len(classes))
        inputs.check_options(numeric)
        method, rows = _suited(method, rows, dtype)
        kernels.check_start(method, start, rows)
        starts = _starts(start, classes, multiclass, names, X.shape[1], bias)
        if not bias and any(x is not None and getattr(x, "a", x)[-1] for x in starts):
            raise ValueError("with bias=False, the start's bias must be 0")
        runner = Runner(max_steps, trace, progress or (lambda _: None))
        fit_each = tasks.STRATEGIES[multiclass if len(classes) > 2 else "ovr"]
        states = narrowing.of_the_given_data(fit_each(numeric, rows, starts, runner), X, dtype)
        model = model_of(method, classes, multiclass, states, names, reading)
    cautions.warn_of(model, X, weight)
    return kernels.with_support(model, X, rows) if method._kernel else model


def _check_choices(method: Method, multiclass: Any, bias: Any) -> None:
    if multiclass not in tuple(tasks.STRATEGIES):
        raise ValueError(f'multiclass must be "ovr", "ovo" or "joint", not {multiclass!r}')
    if multiclass == "joint" and method.name != "perceptron":
        raise ValueError(f'multiclass="joint" is a rule of the perceptron, not of {method.name}')
    if bias not in (True, False):
        raise ValueError(f"bias must be True or False, not {bias!r}")


def _check_place(sparse: bool, backend: str, dtype: np.dtype, devices: list[Any]) -> None:
    if sparse and (backend != "tuned" or dtype != np.float64 or len(devices) > 1):
        raise ValueError("sparse data takes the default backend and dtype, and one device")
    if backend == "dense" and len(devices) > 1:
        raise ValueError('backend="dense" takes one device')


def _suited(method: Method, rows: Rows, dtype: np.dtype) -> tuple[Method, Rows]:
    """The rows as this method will read them, and the method with its kernel's defaults set."""
    X = rows.X if inputs.is_sparse(rows.X) else narrowing.narrowed(rows.X, dtype)
    fractions = method._direct and rows.backend == "tuned" and has_exact_scatter(X)
    rows = dataclasses.replace(rows, X=X, fractions=fractions, dtype=dtype)
    if not method._kernel:
        return method, rows
    method = kernels.settled(method, rows)
    return method, dataclasses.replace(rows, kernel=method._cast(dtype)._kernel)


def _starts(
    start: Any,
    classes: np.ndarray,
    multiclass: str,
    names: tuple[str, ...] | None,
    d: int,
    bias: bool,
) -> Sequence[Any]:
    """Where each discriminant begins."""
    shape = tasks.discriminants(len(classes), multiclass), d + 1
    if start is None:
        return [None] * shape[0]
    if isinstance(start, Model):
        if start.classes.tolist() != classes.tolist():
            raise ValueError(
                f"start has the classes {start.classes}, and the labels have {classes}"
            )
        if names and start.feature_names and names != start.feature_names:
            raise ValueError("start was fitted on other features, or on the same in another order")
        if start.multiclass not in (None, multiclass):
            raise ValueError(f'start was fitted with multiclass="{start.multiclass}"')
        return start._states or _states_of_saved(start)
    if isinstance(start, np.random.Generator):
        start = start.standard_normal(shape) * np.append(np.ones(d), bias) + 0.0
    a = np.asarray(start, np.float64)
    fitting = a if a.shape in (shape, shape[1:]) else np.nan
    require(conditions(start=fitting), lambda _: d)
    return list(np.broadcast_to(a, shape))


def _states_of_saved(model: Model) -> list[State]:
    """A file holds the weights and the counters, but not what a method carries between steps."""
    a = np.column_stack([np.atleast_2d(model.weights), np.atleast_1d(model.bias)])
    state: Any = functools.partial(State, _origin=(model.method.name,))
    counters = zip(a, np.atleast_1d(model.steps), np.atleast_1d(model.updates), strict=True)
    return [state(a, np.int32(Status.RUNNING), steps, updates) for a, steps, updates in counters]
