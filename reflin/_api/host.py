"""`fit`: any labels, float64 whatever JAX's own setting, clear errors, and NumPy out."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import jax
import numpy as np

from reflin._api import continuing, frames, inputs, kernels, narrowing, placement, tasks
from reflin._api.model import Model, model_of
from reflin._api.rows import Rows
from reflin._api.run import Runner
from reflin._api.standard import Standard, standard_of
from reflin._api.validation.ridge import with_chosen_ridge
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.reading import Reading
from reflin._designs.blocks import MAX_RUNS_AT_ONCE
from reflin._designs.choice import in_quickest_type
from reflin._linalg.factorise import check_side
from reflin._methods import LeastSquares
from reflin._runtime.threads import one_blas_thread


def fit(
    method: Method,
    X: Any,
    labels: Any,
    *,
    max_steps: int = 1000,
    positive: Any = None,
    multiclass: str = "ovr",
    bias: bool = True,
    standardise: bool = False,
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
        standardise: fit to columns with mean 0 and variance 1. The model takes raw data.
        sample_weight: how many times each row counts. Least squares, its descent and Fisher take
            any weights; the other methods take 0 and 1. A row of weight 0 may hold anything.
        start: a vector (w, w0), a row of them for each discriminant, a model to continue, or
            `numpy.random.default_rng(seed)` to draw each number from the standard normal.
        trace: keep the weights, the criterion and the training errors after each step.
        feature_names: by default a DataFrame's columns.
        devices: JAX devices. They share the rows, or the classes of a single-sample method.
            The model's `device` names those that did the work.
        progress: called with the share of the work that is done.
        backend: "dense" is the plain reference, which holds X whole in floats on one device.
        dtype: of the computation. "float32" is for devices on which float64 is slow.
    """
    inputs.check_settings(method, multiclass, bias, max_steps, standardise)
    dtype = narrowing.as_dtype(dtype)
    names = frames.column_names(X) if feature_names is None else tuple(map(str, feature_names))
    reading, sparse = frames.reading_of(X, names), inputs.is_sparse(X)
    given, devices = X, placement.asked(devices, X)
    resident = method._direct and not standardise and placement.is_there_already(X, devices)
    X = X if resident else inputs.as_matrix(X)
    _check_place(sparse, backend, dtype, devices)
    method._limits.require(sparse=sparse)
    if names is not None and not len(set(names)) == len(names) == X.shape[1]:
        raise ValueError(f"feature_names must be {X.shape[1]} different names, one for each column")

    weight = inputs.as_weights(sample_weight, X, method)
    classes, codes = inputs.labelled(labels, X, weight, positive)
    multiclass = multiclass if len(classes) > 2 else "ovr"
    method._limits.require(against_the_rest=len(classes) > 2 and multiclass == "ovr")
    count = tasks.discriminants(len(classes), multiclass)
    inputs.check_model_size(count, X.shape[1])
    if method._direct and not sparse and multiclass == "ovr":
        check_side(*X.shape)
    if isinstance(start, Model):
        _check_start(start, classes, multiclass, names)
        earlier = start._reading or Reading()
        wanted = None if feature_names is not None else start.feature_names or earlier.names
        frames.check_order(given, wanted, earlier.seconds)
    X = inputs.without_absent_rows(X, weight)
    X = X if sparse or resident else in_quickest_type(X)
    with x64():
        inputs.check_finite(X)
    if backend == "tuned":
        at_once = 1 if multiclass == "ovo" else min(count, MAX_RUNS_AT_ONCE)
        devices = placement.quickest(method, devices, at_once * X.shape[1], multiclass == "joint")

    data = Rows(
        X, codes, len(classes), weight, devices, backend=backend, dtype=dtype, bias=bool(bias)
    )
    runner = Runner(max_steps, trace, progress or (lambda _: None))
    model = fit_rows(method, data, classes, runner, multiclass, start, standardise)
    return dataclasses.replace(model, feature_names=names, _reading=reading)


def fit_rows(
    method: Method,
    data: Rows,
    classes: np.ndarray,
    runner: Runner,
    multiclass: str = "ovr",
    start: Any = None,
    standardise: bool = False,
    is_batch: bool = False,
) -> Model:
    """`fit`, once its input is checked. Batches and summaries come here too."""
    method = inputs.in_class_order(method, classes)._detached()
    standard = _standard(method, start, data) if standardise else None
    count = tasks.discriminants(len(classes), multiclass)
    threads = nullcontext() if method._sequential else one_blas_thread(min(data.X.shape))
    with x64(), jax.default_device(data.devices[0]):
        seen = data
        if standard:
            seen = data.replace(X=inputs.without_absent_rows(standard.applied(data.X), data.weight))
        if isinstance(method, LeastSquares) and isinstance(method.ridge, str):
            method = with_chosen_ridge(method, seen.replace(X=np.asarray(seen.X), dtype=np.float64))
        numeric = inputs.numeric(method, data.weight, len(classes), data.dtype)
        suited = seen.suited(method)
        if method._kernel:
            method = kernels.settled(method, suited, start)
            numeric = method._cast(data.dtype)
            suited = suited.replace(kernel=numeric._kernel)
        starts = continuing.starts(method, start, data, standard, count, is_batch)
        with threads:
            states = tasks.run(numeric, suited, multiclass, starts, runner)
        states = narrowing.of_the_given_data(states, seen.X, data.dtype)
        run = continuing.run_of(method, states, data, standard)
        if standard and not method._kernel:
            states = [standard.undone(state, count == 1) for state in states]
        model = model_of(method, classes, multiclass, states, np.dtype(data.dtype))
    groups = data.groups(method, 1 if multiclass == "joint" else count)
    device = placement.described([device for group in groups for device in group])
    model = dataclasses.replace(model, _run=run, _standard=standard, _device=device)
    return kernels.with_support(model, data.X) if method._kernel else model


def _check_place(sparse: bool, backend: str, dtype: np.dtype, devices: list[Any]) -> None:
    if sparse and (backend != "tuned" or dtype != np.float64 or len(devices) > 1):
        raise ValueError("sparse data takes the default backend and dtype, and one device")
    if backend == "dense" and len(devices) > 1:
        raise ValueError('backend="dense" takes one device')


def _check_start(start: Model, classes: np.ndarray, multiclass: str, names: Any) -> None:
    if start.classes.tolist() != classes.tolist():
        raise ValueError(f"start has the classes {start.classes}, and the labels have {classes}")
    if names and start.feature_names and names != start.feature_names:
        raise ValueError("start was fitted on other features, or on the same in another order")
    if start.multiclass not in (None, multiclass):
        raise ValueError(f'start was fitted with multiclass="{start.multiclass}"')


def _standard(method: Method, start: Any, data: Rows) -> Standard:
    """A run goes on in the units in which it began."""
    goes_on = isinstance(start, Model) and start.method.name == method.name and not method._direct
    if goes_on and start._standard and start._width == data.X.shape[1]:
        if start._standard.centre.any() and (inputs.is_sparse(data.X) or not data.bias):
            raise ValueError("start was fitted on centred data, so it needs dense rows and a bias")
        return start._standard
    return standard_of(data.X, data.weight, data.bias)
