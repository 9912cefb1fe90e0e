"""`reflin selftest`: hold one device to the exact twins and to MNIST's figures, and time it."""

import functools
import platform
import time
import warnings
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import Any

import click

import reflin
from reflin._cli import EXIT_WRONG, _options, _output, _runtime, _training

PACKAGES = ("reflin", "jax", "numpy", "scipy", "libtpu")  # and whatever begins so
ROWS, STEPS = 600, 2  # more than one block, and more than one pass
EXACT_METHODS = ("perceptron", "batch-perceptron", "dual-perceptron")  # on whole numbers
# Training and test errors on 5v8 after 20 steps, worked out with NumPy and SciPy.
MNIST_STEPS = 20
MNIST_ERRORS = {"perceptron": (748, 149), "least-squares": (363, 91), "fisher": (364, 92)}

Outcome = dict[str, Any]


@click.command("selftest", short_help="Test and time reflin on a device.")
@_training.device_option
@click.option(
    "--method",
    "names",
    type=_options.METHOD,
    multiple=True,
    help="A method to test; repeat for several.  [default: all]",
)
@_options.json_option
def command(device: str | None, names: tuple[str, ...], as_json: bool) -> None:
    """Test and time reflin on a device, and print a report for a bug report.

    The exit code is 1 if a case fails.
    """
    import jax

    devices = _runtime.find_devices(device) or jax.devices()[:1]
    cases, results = list(_cases(names or _options.METHOD_NAMES, devices)), []
    with warnings.catch_warnings(record=True) as caught, _runtime.progress_bar("selftest") as bar:
        warnings.simplefilter("always", RuntimeWarning)
        for name, case, run in cases:
            try:
                with _runtime.compile_cache():
                    outcome = run()
            except Exception as error:  # the report is most wanted when something breaks
                outcome = {"ok": False, "detail": f"{type(error).__name__}: {error}"[:300]}
            results.append({"method": name, "case": case} | outcome)
            if bar:
                bar(len(results) / len(cases))
    report = {
        "ok": all(result["ok"] for result in results),
        "setting": _setting(devices),
        "results": results,
        "warnings": list(dict.fromkeys(str(warning.message) for warning in caught)),
    }
    (_output.print_json if as_json else _print_report)(report)
    if not report["ok"]:
        raise click.exceptions.Exit(EXIT_WRONG)


def _cases(names: tuple[str, ...], devices: list[Any]) -> Iterator[tuple[str, str, Callable]]:
    import numpy as np

    random = np.random.default_rng(0)
    digits = random.permutation(np.arange(ROWS) % 10)
    decimals = random.normal(size=(ROWS, 6)) + random.normal(size=(10, 6))[digits]
    whole = np.round(2 * decimals)
    whole[:, 0], whole[:, 1] = 3, whole[:, 2] + whole[:, 3]  # so that the rank must be found
    for name in dict.fromkeys(names):
        twin = functools.partial(_against_twin, name, devices)
        yield name, "whole numbers", functools.partial(twin, whole, digits % 2, "float64")
        yield name, "decimals", functools.partial(twin, decimals, digits % 2, "float64")
        yield name, "float32", functools.partial(twin, whole, digits % 2, "float32")
        if name in ("perceptron", "least-squares"):
            yield name, "ten classes", functools.partial(twin, whole, digits, "float64")
        if name in MNIST_ERRORS:
            yield name, "MNIST 5v8", functools.partial(_on_mnist, name, devices)


def _against_twin(name: str, devices: list[Any], X: Any, labels: Any, dtype: str) -> Outcome:
    import jax
    import numpy as np

    from reflin._core.numerics import precision
    from reflin._methods import METHODS
    from reflin_oracle import textbook

    model = reflin.fit(METHODS[name](), X, labels, max_steps=STEPS, devices=devices, dtype=dtype)
    twin = getattr(textbook, name.replace("-", "_"))
    cap = {} if name in _options.DIRECT_METHODS else {"max_steps": STEPS}
    positives = model.classes if model.multiclass else model.classes[1:]
    runs = [twin(X, np.where(labels == k, 1, -1), **cap) for k in positives]
    exact = np.array([[*run.weights, run.bias] for run in runs], float)
    found = np.column_stack([np.atleast_2d(model.weights), np.atleast_1d(model.bias)])
    error = np.abs(found - exact).max() / np.abs(exact).max()
    with jax.default_device(devices[0]):
        allowed = precision(dtype).epsilon ** (2 / 3)
    if name in EXACT_METHODS and np.array_equal(X, X.round()):
        allowed = 0
    if np.ravel(model.updates).tolist() != [run.updates for run in runs]:
        return {"ok": False, "detail": "other corrections than the twin's"}
    detail = f"error {error:.0e}, of {allowed:.0e} allowed" if error else "the twin's bits"
    return {"ok": bool(error <= allowed), "detail": detail}


def _on_mnist(name: str, devices: list[Any]) -> Outcome:
    """Warm, from NumPy arrays, so that the transfer counts."""
    import jax

    from reflin._methods import METHODS
    from reflin.datasets import mnist

    data, seconds = mnist("5v8"), {}
    train, test = (data.train_images, data.train_labels), (data.test_images, data.test_labels)
    allowed = jax.config.values["jax_platforms"] or "cpu"
    beside = devices[0].platform != "cpu" and "cpu" in allowed
    hosts = [jax.devices("cpu")[:1]] if beside else []
    for where in [*hosts, devices]:
        for _ in range(2):
            began = time.perf_counter()
            model = reflin.fit(METHODS[name](), *train, max_steps=MNIST_STEPS, devices=where)
            seconds[where[0].platform] = time.perf_counter() - began
    errors = tuple(_training.count_errors(model, *part) for part in (train, test))
    ok, times = errors == MNIST_ERRORS[name], (f"{s:.3f} s on {on}" for on, s in seconds.items())
    detail = ", ".join(times) if ok else f"errors {errors}, not {MNIST_ERRORS[name]}"
    return {"ok": ok, "detail": detail, "seconds": seconds}


def _setting(devices: list[Any]) -> dict[str, str]:
    from reflin._api.placement import described
    from reflin._designs.sweeps import gpu

    packages = {
        f"{package.name} {package.version}"
        for package in metadata.distributions()
        if str(package.name).lower().startswith(PACKAGES)
    }
    faults = list(gpu.faults.values())
    return {
        "device": described(devices),
        "runtime": " ".join(devices[0].client.platform_version.split()),
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "packages": ", ".join(sorted(packages)),
        "GPU kernels": f"{faults.count(None)} trusted of {len(faults)} tried",
    }


def _print_report(report: dict[str, Any]) -> None:
    for name, value in report["setting"].items():
        _output.say(f"{name + ':':13}{value}")
    _output.say()
    for result in report["results"]:
        verdict = "ok" if result["ok"] else "FAILED"
        _output.say(f"{result['method']:26}{result['case']:15}{verdict:8}{result['detail']}")
    _output.say()
    for message in report["warnings"]:
        _output.say(f"Warning: {message}")
    failed = sum(not result["ok"] for result in report["results"])
    _output.say(f"{failed} of {len(report['results'])} cases failed.")
