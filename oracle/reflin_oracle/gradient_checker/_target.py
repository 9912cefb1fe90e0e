"""A target outside this process, behind the batch interface."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from .. import targets
from ..targets._binding import bare
from ..targets._proposals import call_in_order
from ._answers import COTANGENT, Evaluate, Failure
from ._check import GradientCheck
from ._loss import Arguments

GRADIENTS, LOSSES = ("grad", "backward", "deriv"), ("loss", "cost", "criterion", "error")
UNASKED = {"fault": "hang", "error": "not asked, after an earlier call overran"}


def request(call: Arguments) -> dict[str, Any]:
    """The id is a digest of the arguments, so an answer to other inputs is never taken for it."""
    arguments = {name: x.tolist() for name, x in call.items()}
    digest = hashlib.sha256(json.dumps(arguments).encode()).hexdigest()
    return {"id": f"g{digest[:12]}"} | arguments


@contextmanager
def open_target(
    implementation: Any,
    check: GradientCheck,
    *,
    call: str | None = None,
    set: Mapping[str, Any] | None = None,
    read: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    **limits: Any,
) -> Iterator[Evaluate]:
    """In a binding, the arguments go by the names that they have in the check's form."""
    with closing(targets.open_target(implementation, **limits)) as target:
        if check.loss.autodiff and not isinstance(target, targets.Python):
            raise ValueError("--autodiff needs a Python function as TARGET")
        given = targets.given_binding(target, call, set, read)
        if isinstance(target, targets.Program):
            yield lambda calls: _called(target, check, given, arguments or {}, calls)
        else:
            yield lambda calls: _asked(target, calls)


def _asked(target: targets.Target, calls: list[Arguments]) -> list[Any]:
    requests = [request(call) for call in calls]
    for k, asked in enumerate(requests if target.live else ()):
        asked["id"] += f"-{k}"  # some calls are repeated on purpose
    replies = {reply["id"]: reply for reply in target.ask(requests)}
    return [_result(replies.get(asked["id"], UNASKED)) for asked in requests]


def _called(
    target: targets.Program,
    check: GradientCheck,
    given: targets.Binding,
    arguments: Mapping[str, Any],
    calls: list[Arguments],
) -> Iterator[Any]:
    through = ["..gradient_checker._autodiff", "differentiated"]
    through += check.autodiff if check.loss.autodiff else []
    reply: dict[str, Any] = {}
    for call in calls:
        binding = given
        if not (given.call or (given.set and not target.name)):
            names = [name for name in call if name != COTANGENT or not check.loss.autodiff]
            hints = LOSSES if check.loss.autodiff else GRADIENTS
            made = call_in_order(target, hints, names, arguments)
            binding = replace(made, set=given.set, read=given.read or made.read)
        if reply.get("fault") in targets.OVERRUNS:
            yield _result(UNASKED)
            continue
        asked = binding.read or ["result"]
        reply = target.run(binding, dict(call), asked, gradient=through * bool(check.loss.autodiff))
        if values := reply.get("values"):
            results = [bare(found.get("value")) for found in values]
            reply = {"result": results if len(results) > 1 else results[0]}
            reply = next((found for found in values if "error" in found), reply)
        yield _result(reply)


def _result(reply: dict[str, Any]) -> Any:
    if reply.get("fault") == "missing":
        return Failure("the file has no reply to it; export with the same declarations", True)
    if reply.get("error"):
        return Failure(str(reply["error"]), missing=reply.get("fault") in targets.OVERRUNS)
    absent = Failure('the reply has neither "gradient" nor "error"')
    return reply.get("result", reply.get("gradient", absent))
