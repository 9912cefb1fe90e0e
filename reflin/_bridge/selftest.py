"""Holds one device to the exact twins and to MNIST's figures, and times it."""

import platform
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import metadata
from typing import Any

import jax
import numpy as np

import reflin
from reflin._api import placement
from reflin._core.numerics import precision
from reflin._designs.sweeps import gpu
from reflin._methods import METHODS
from reflin.datasets import mnist
from reflin_oracle.proofs._agreement import twins

PACKAGES = ("reflin", "jax", "numpy", "scipy", "libtpu")  # and whatever begins so
ROWS, STEPS = 600, 2  # more than one block, and more than one pass
EXACT_METHODS = ("perceptron", "batch-perceptron", "dual-perceptron")  # on whole numbers
# Training and test errors on 5v8 after 20 steps, worked out with NumPy and SciPy.
MNIST_STEPS = 20
MNIST_ERRORS = {"perceptron": (748, 149), "least-squares": (363, 91), "fisher": (364, 92)}

Result = dict[str, Any]


def results(names: Sequence[str], devices: Any, progress: Any) -> Iterator[Result]:
    cases = [(name, *case) for name in dict.fromkeys(names or METHODS) for case in _cases(name)]
    for done, (name, case, run) in enumerate(cases, 1):
        try:
            result = run(name, devices)
        except Exception as error:  # the report is most wanted when something breaks
            result = {"ok": False, "detail": f"{type(error).__name__}: {error}"[:300]}
        progress(done / len(cases))
        yield {"method": name, "case": case} | result


def setting(devices: Any) -> dict[str, str]:
    ours = (x for x in metadata.distributions() if str(x.name).lower().startswith(PACKAGES))
    faults = list(gpu.faults.values())
    return {
        "device": placement.described(devices),
        "runtime": " ".join(devices[0].client.platform_version.split()),
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "packages": ", ".join(sorted({f"{x.name} {x.version}" for x in ours})),
        "GPU kernels": f"{faults.count(None)} trusted of {len(faults)} tried",
    }


def _cases(name: str) -> Iterator[tuple[str, Callable[..., Result]]]:
    random = np.random.default_rng(0)
    digits = random.permutation(np.arange(ROWS) % 10)
    decimals = random.normal(size=(ROWS, 6)) + random.normal(size=(10, 6))[digits]
    whole = np.round(2 * decimals)
    whole[:, 0], whole[:, 1] = 3, whole[:, 2] + whole[:, 3]  # so that the rank must be found
    yield "whole numbers", partial(_against_twin, whole, digits % 2, "float64")
    yield "decimals", partial(_against_twin, decimals, digits % 2, "float64")
    yield "float32", partial(_against_twin, whole, digits % 2, "float32")
    if name in ("perceptron", "least-squares"):
        yield "ten classes", partial(_against_twin, whole, digits, "float64")
    if name in MNIST_ERRORS:
        yield "MNIST 5v8", _on_mnist


def _against_twin(X: Any, labels: Any, dtype: str, name: str, devices: Any) -> Result:
    model = reflin.fit(METHODS[name](), X, labels, max_steps=STEPS, devices=devices, dtype=dtype)
    cap: Any = {} if model.method._direct else {"max_steps": STEPS}
    runs = twins(name, X, labels, **cap)
    if np.ravel(model.updates).tolist() != [run.updates for run in runs]:
        return {"ok": False, "detail": "other corrections than the twin's"}
    exact = np.array([run.a for run in runs], float)
    error = abs(np.c_[np.atleast_2d(model.weights), model.bias] - exact).max() / abs(exact).max()
    with jax.default_device(devices[0]):
        is_exact = name in EXACT_METHODS and np.array_equal(X, X.round())
        allowed = 0 if is_exact else precision(dtype).epsilon ** (2 / 3)
    detail = f"error {error:.0e}, of {allowed:.0e} allowed" if error else "the twin's bits"
    moved = f", on {model.device}" * (model.device != placement.described(devices))
    return {"ok": bool(error <= allowed), "detail": detail + moved, "device": model.device}


def _on_mnist(name: str, devices: Any) -> Result:
    """Warm, from NumPy arrays, so that the transfer counts; and beside the CPU."""
    train, test, seconds = (data := mnist("5v8"))[:2], data[2:4], {}
    for where in 2 * [x for x in (placement.cpu() * (devices[0].platform != "cpu"), devices) if x]:
        began = time.perf_counter()
        model = reflin.fit(METHODS[name](), *train, max_steps=MNIST_STEPS, devices=where)
        seconds[model.device] = time.perf_counter() - began
    errors = tuple(int(np.sum(reflin.predict(model, X) != labels)) for X, labels in (train, test))
    ok, times = errors == MNIST_ERRORS[name], (f"{s:.3f} s on {on}" for on, s in seconds.items())
    detail = ", ".join(times) if ok else f"errors {errors}, not {MNIST_ERRORS[name]}"
    return {"ok": ok, "detail": detail, "seconds": seconds}
