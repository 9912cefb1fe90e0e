"""The child process in which a Python target runs. It speaks the same JSON lines as a command."""

import ast
import base64
import contextlib
import copy
import importlib
import inspect
import json
import os
import pickle
import random
import sys
import sysconfig
import textwrap
import traceback
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from . import _calls, _scripts

IN_WORKER = "REFLIN_CHECK_WORKER"
OURS = (str(Path(__file__).parent), "<frozen")
NOT_THE_USERS = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *OURS,
)


def trainer(target: Any) -> str | None:
    """The method that fits an estimator; None for a function."""
    return next((name for name in _calls.TRAINERS if callable(getattr(target, name, None))), None)


def describe(error: BaseException) -> str:
    """With the last line of the user's own code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(NOT_THE_USERS)]
    others = [frame for frame in frames if not frame.filename.startswith(OURS)]
    places = [(frame.filename, frame.lineno) for frame in own or others]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        places, text = [(error.filename, error.lineno)], error.msg
    where = f" ({Path(places[-1][0]).name}, line {places[-1][1]})" if places else ""
    return f"{type(error).__name__}: {text[:200]}{where}"


def answer(target: Any, request: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    random.seed(0)
    np.random.seed(0)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if "call" in request:
                return {"result": _with_types(_call_as_told(target, request, arguments))}
            result = _call(target, request, arguments)
            if isinstance(result, tuple):
                result = _calls.without_counts(result, _result_names(target, len(result)))
            return _reply(result, request)
    except BaseException as error:  # sys.exit too
        return {"error": describe(error)}


def _parameters(function: Any) -> list[_calls.Parameter]:
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # compiled functions have no signature
        return list(_calls.ANY)
    named = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(named) < 2 and any(p.kind == p.VAR_POSITIONAL for p in found):
        return list(_calls.ANY)
    return [_calls.Parameter(p.name, p.default is p.empty, p.kind == p.KEYWORD_ONLY) for p in named]


def _stages(target: Any) -> list[list[_calls.Parameter]]:
    """The parameters of each call in turn: a function; or a constructor, then its trainer."""
    if not (name := trainer(target)):
        return [_parameters(target)]
    if not isinstance(target, type):
        return [[], _parameters(getattr(target, name))]
    method = _parameters(getattr(target, name))
    unbound = inspect.isfunction(inspect.getattr_static(target, name))
    constructor = _parameters(target)
    return [
        [] if constructor == list(_calls.ANY) else constructor,
        method[unbound and method != list(_calls.ANY) :],
    ]


def _call(target: Any, request: dict[str, Any], arguments: dict[str, Any]) -> Any:
    stages = _stages(target)
    values = _calls.bind(stages, request, arguments)

    def call(function: Callable[..., Any], stage: int) -> Any:
        given, leading = dict(values[stage]), []
        for parameter in stages[stage]:
            if parameter.by_name or parameter.name not in given:
                break
            leading.append(given.pop(parameter.name))
        return function(*leading, **given)

    if not (name := trainer(target)):
        return call(target, 0)
    model = call(target, 0) if isinstance(target, type) else copy.deepcopy(target)
    result = call(getattr(model, name), 1)
    holds_weights = _calls.field(model, _calls.WEIGHTS) is not None
    if result is None or result is model or holds_weights or np.isscalar(result):
        return model
    return model if hasattr(model, "predict") and not hasattr(result, "predict") else result


def _call_as_told(target: Any, request: dict[str, Any], arguments: dict[str, Any]) -> Any:
    """With the request's own arguments, and perhaps `through` a function that wraps the target."""
    call = {name: np.array(value) for name, value in request["call"].items()}
    function = partial(target, **arguments) if arguments else target
    if "through" not in request:
        return function(*call.values())
    module, name, *options = request["through"]
    wrap = getattr(importlib.import_module(module), name)
    return wrap(function, *options)(call)


def _with_types(result: Any) -> Any:
    if isinstance(result, dict):
        return {str(name): _with_types(part) for name, part in result.items()}
    if isinstance(result, list | tuple):
        return [_with_types(part) for part in result]
    values = _calls.plain(result)
    return {"dtype": str(result.dtype), "values": values} if hasattr(result, "dtype") else values


def _reply(result: Any, request: dict[str, Any]) -> dict[str, Any]:
    points = np.array(request["points"])
    is_model = hasattr(result, "predict") or hasattr(result, "transform")
    if callable(result) and not is_model and _calls.field(result, _calls.WEIGHTS) is None:
        return {"predictions": _calls.plain(result(points))}
    reply = _calls.as_reply(result, is_model)
    if hasattr(result, "transform") and request["method"] == "fisher":
        with contextlib.suppress(Exception):  # such as a solver that has no projection
            d = points.shape[1]
            moved = np.asarray(result.transform(np.vstack([np.zeros(d), np.eye(d)])))
            reply["projection"] = _calls.plain((moved[1:] - moved[0]).reshape(d, -1).T)
    if hasattr(result, "predict"):
        reply |= _predictions(result.predict, points, request.get("layout") == "columns")
    return reply


def _predictions(predict: Any, points: np.ndarray, in_columns: bool) -> dict[str, Any]:
    parameters = _parameters(predict)
    if not parameters or (
        parameters != list(_calls.ANY) and sum(p.required for p in parameters) > 1
    ):
        return {}
    samples, errors = points.T if in_columns else points, []
    # It may be written for one sample at a time.
    for attempt in (lambda: predict(points.copy()), lambda: [predict(x.copy()) for x in samples]):
        try:
            if np.size(labels := attempt()) == len(samples):
                return {"predictions": _calls.plain(labels)}
        except Exception as error:
            errors.append(describe(error))
    return {"predict_error": errors[0]} if len(errors) == 2 else {}


def _returned(function: Any) -> list[str]:
    """What its `return` statements hold."""
    return _returned_by(code) if (code := getattr(function, "__code__", None)) else ["?"]


@cache
def _returned_by(code: Any) -> list[str]:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):
        return ["?"]
    if not isinstance(tree.body[0], ast.FunctionDef):
        return ["?"]
    return [ast.unparse(n.value) for n in ast.walk(tree) if isinstance(n, ast.Return) and n.value]


def _result_names(target: Any, count: int) -> list[str]:
    function = getattr(target, name) if (name := trainer(target)) else target
    tuples = (text.strip("()").split(", ") for text in _returned(function))
    return next((names for names in tuples if len(names) == count and names[0] != "None"), [])


def traits(target: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    if not (callable(target) or trainer(target)):
        raise TypeError(f"{type(target).__name__} is neither a function nor an estimator")
    stages, name = _stages(target), trainer(target)
    return {
        "estimator": bool(name),
        "takes_steps": not name and any(p.name == "max_steps" for p in stages[0]),
        "parameters": _calls.data_parameters(stages, arguments),
        "returned": _returned(getattr(target, name) if name else target),
        "unfilled": _calls.unfilled(stages, arguments),
        "stages": stages,
        "trainer": name,
    }


def serve(target: Any = None) -> None:
    """Answers requests on standard input. What the target prints goes to standard error."""
    os.environ.update({IN_WORKER: "1", "MPLBACKEND": "agg"})
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdin = open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stderr = os.fdopen(os.dup(2), "w", errors="replace")

    def send(reply: dict[str, Any]) -> None:
        sys.stdout.flush()
        print(json.dumps(reply, default=repr), file=replies, flush=True)

    setup, entry = json.loads(requests.readline()), ""
    try:
        if "name" in setup:
            target, entry = _scripts.load(setup["name"], setup["hints"])
        elif "pickle" in setup:
            target = pickle.loads(base64.b64decode(setup["pickle"]))
        send({"id": "ready", "traits": traits(target, setup["arguments"]) | {"entry": entry}})
    except BaseException as error:
        words = str(error) if isinstance(error, _calls.NoEntry) else describe(error)
        send({"id": "ready", "error": words})
        return
    for line in requests:
        request = json.loads(line)
        send({**answer(target, request, setup["arguments"]), "id": request["id"]})
