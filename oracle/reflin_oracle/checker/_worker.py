"""The child process in which a Python target runs. It speaks the same JSON lines as a command."""

import copy
import importlib
import importlib.util
import inspect
import json
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

IN_WORKER = "REFLIN_CHECK_WORKER"
DEFAULT_STEPS = 1000
WEIGHT_NAMES = ("coef_", "w_", "weights_", "weights", "w", "W", "coef", "theta", "theta_")
BIAS_NAMES = ("intercept_", "b_", "bias_", "bias", "b", "w0", "w0_", "intercept")


def load(name: str) -> Any:
    """The object that `file.py:name` or `module:name` names."""
    source, _, attribute = name.rpartition(":")
    if source.endswith(".py"):
        path = Path(source).resolve()
        sys.path.insert(0, str(path.parent))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec
        assert spec.loader
        target = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(path.stem, target)
        spec.loader.exec_module(target)
    else:
        sys.path.insert(0, os.getcwd())
        target = importlib.import_module(source)
    for part in attribute.split("."):
        target = getattr(target, part)
    return target


def is_estimator(target: Any) -> bool:
    return callable(getattr(target, "fit", None))


def answer(target: Any, request: dict[str, Any]) -> dict[str, Any]:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return _as_reply(_call(target, request), request)
    except BaseException as error:  # sys.exit too
        return {"error": f"{type(error).__name__}: {error}"}


def _call(target: Any, request: dict[str, Any]) -> Any:
    X, t = np.array(request["X"], request.get("dtype", float)), np.array(request["t"])
    if is_estimator(target):
        estimator = target() if isinstance(target, type) else copy.deepcopy(target)
        estimator.fit(X, t)
        return estimator
    steps = _parameters(target).get("max_steps")
    if steps and ("max_steps" in request or steps.default is steps.empty):
        return target(X, t, max_steps=request.get("max_steps", DEFAULT_STEPS))
    return target(X) if request.get("normalised") and _takes_one(target) else target(X, t)


def _parameters(target: Any) -> Any:
    try:
        return inspect.signature(target).parameters
    except (TypeError, ValueError):  # compiled functions have no signature
        return {}


def _takes_one(target: Any) -> bool:
    return sum(p.default is p.empty for p in _parameters(target).values()) == 1


def _as_reply(result: Any, request: dict[str, Any]) -> dict[str, Any]:
    points = np.array(request["points"])
    if result is None:
        return {"separable": False}
    if isinstance(result, dict):
        return {key: _plain(value) for key, value in result.items() if key != "fault"}
    if hasattr(result, "predict") or _attribute(result, WEIGHT_NAMES) is not None:
        return _from_model(result, points)
    if callable(result):
        return {"predictions": _plain(result(points))}
    if isinstance(result, tuple | list) and len(result) and result[0] is None:
        return {"separable": False}
    pair = isinstance(result, tuple | list) and len(result) == 2
    if pair and (result[1] is None or any(np.ndim(part) for part in result)):
        return {"weights": _plain(result[0]), "bias": _plain(result[1])}
    if isinstance(result, tuple) and len(result) > 2 and np.ndim(result[0]):
        return {"weights": _plain(result[0]), "bias": _plain(result[1])}  # then counts and such
    return {"weights": _plain(result)}


def _from_model(model: Any, points: np.ndarray) -> dict[str, Any]:
    reply = {}
    if (weights := _attribute(model, WEIGHT_NAMES)) is not None:
        reply = {"weights": _plain(weights), "bias": _plain(_attribute(model, BIAS_NAMES))}
    if hasattr(model, "predict"):
        try:
            reply["predictions"] = _plain(model.predict(points))
        except ValueError:  # a predict written for one sample at a time
            reply["predictions"] = [_plain(model.predict(point)) for point in points]
    return reply


def _attribute(model: Any, names: tuple[str, ...]) -> Any:
    values = (getattr(model, name, None) for name in names)
    return next((v for v in values if v is not None and not isinstance(v, bool)), None)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if value is None or isinstance(value, bool | int | str):
        return value
    try:
        return float(np.real(value)) if not np.imag(value) else repr(value)
    except (TypeError, ValueError):
        return repr(value)


def serve(get_target: Any) -> None:
    """Answers requests on standard input. What the target prints goes to standard error."""
    os.environ[IN_WORKER] = "1"
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdin = open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stderr = os.fdopen(os.dup(2), "w", errors="replace")
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()

    def send(reply: dict[str, Any]) -> None:
        sys.stdout.flush()
        print(json.dumps(reply, default=repr), file=replies, flush=True)

    try:
        target = get_target()
        if not (callable(target) or is_estimator(target)):
            raise TypeError(f"{type(target).__name__} is neither a function nor an estimator")
    except BaseException as error:
        send({"id": "ready", "error": f"{type(error).__name__}: {error}"})
        return
    steps = not is_estimator(target) and "max_steps" in _parameters(target)
    send({"id": "ready", "estimator": is_estimator(target), "steps": steps})
    for line in requests:
        request = json.loads(line)
        send({**answer(target, request), "id": request["id"]})


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    """The arguments are a JSON list for sys.path, then a target's name or the file it is in."""
    sys.path[:] = json.loads(sys.argv[1])
    kind, source = sys.argv[2:]
    del sys.argv[1:]
    serve(lambda: load(source) if kind == "name" else pickle.loads(Path(source).read_bytes()))


if __name__ == "__main__":
    main()
