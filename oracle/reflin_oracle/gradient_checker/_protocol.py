"""Calls and results as JSON lines, for programs and for files of answers."""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import Any

from ._answers import Evaluate, Failure
from ._loss import Arguments

Message = dict[str, Any]


def request(call: Arguments) -> Message:
    """The id is a digest of the arguments, so an answer to other inputs is never taken for it."""
    arguments = {name: x.tolist() for name, x in call.items()}
    digest = hashlib.sha256(json.dumps(arguments).encode()).hexdigest()
    return {"id": f"g{digest[:12]}"} | arguments


def result(reply: Message) -> Any:
    if reply.get("error"):
        return Failure(str(reply["error"]))
    return reply.get("gradient", Failure('the reply has neither "gradient" nor "error"'))


def answers_in(path: Path) -> Evaluate:
    results = {}
    for line in path.read_text(encoding="utf-8-sig").splitlines():
        with contextlib.suppress(ValueError, RecursionError):  # other output
            if isinstance(reply := json.loads(line), dict):
                results[str(reply.get("id"))] = result(reply)
    missing = Failure(
        "the file has no reply to it; export with the same declarations", missing=True
    )
    return lambda calls: [results.get(request(call)["id"], missing) for call in calls]
