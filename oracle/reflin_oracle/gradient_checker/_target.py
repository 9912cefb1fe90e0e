"""A target outside this process, behind the batch interface."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from types import SimpleNamespace
from typing import Any

from .. import targets
from ._answers import Evaluate, Failure
from ._autodiff import differentiated
from ._check import GradientCheck
from ._loss import Arguments

GRADIENTS, LOSSES = ("grad", "backward", "deriv"), ("loss", "cost", "criterion", "error")


def request(call: Arguments) -> dict[str, Any]:
    """The id is a digest of the arguments, so an answer to other inputs is never taken for it."""
    arguments = {name: x.tolist() for name, x in call.items()}
    digest = hashlib.sha256(json.dumps(arguments).encode()).hexdigest()
    return {"id": f"g{digest[:12]}"} | arguments


@contextmanager
def open_target(implementation: Any, check: GradientCheck, **limits: Any) -> Iterator[Evaluate]:
    hints = LOSSES if check.loss.autodiff else GRADIENTS
    with closing(targets.open_target(implementation, hints=hints, **limits)) as target:
        if check.loss.autodiff and not isinstance(target, targets.Python):
            raise ValueError("--autodiff needs a Python function as TARGET")
        yield lambda calls: _evaluate(target, check, calls)


def _evaluate(target: targets.Target, check: GradientCheck, calls: list[Arguments]) -> list[Any]:
    requests = [request(call) for call in calls]
    for k, asked in enumerate(requests if target.live else ()):
        name = f"{asked.pop('id')}-{k}"  # some calls are repeated on purpose
        requests[k] = {"id": name} | ({"call": asked} if target.called else asked)
        if check.loss.autodiff:
            requests[k]["through"] = [differentiated.__module__, "differentiated", *check.autodiff]
    replies = {reply["id"]: reply for reply in target.ask(requests)}
    unasked = {"fault": "hang", "error": "not asked, after an earlier call overran"}
    return [_result(replies.get(asked["id"], unasked)) for asked in requests]


def _result(reply: dict[str, Any]) -> Any:
    if reply.get("fault") == "missing":
        return Failure("the file has no reply to it; export with the same declarations", True)
    if reply.get("error"):
        return Failure(str(reply["error"]), missing=reply.get("fault") in targets.OVERRUNS)
    if "result" in reply:
        return _with_types(reply["result"])
    return reply.get("gradient", Failure('the reply has neither "gradient" nor "error"'))


def _with_types(result: Any) -> Any:
    """Python's arrays come with their type, which tells the precision."""
    if isinstance(result, Mapping) and result.keys() == {"dtype", "values"}:
        return SimpleNamespace(dtype=result["dtype"], tolist=lambda: result["values"])
    if isinstance(result, Mapping):
        return {name: _with_types(part) for name, part in result.items()}
    return [_with_types(part) for part in result] if isinstance(result, list | tuple) else result
