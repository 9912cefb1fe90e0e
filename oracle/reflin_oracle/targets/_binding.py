"""A binding: how data goes into a program and where its answer is, in its own language."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ._process import Message

POINTS, AXES = "points__", "axes__"  # where a model is asked to predict, and to project


@dataclass(frozen=True)
class Binding:
    call: str = ""  # without one, the whole script is run
    set: Mapping[str, str] = field(default_factory=dict)
    read: Sequence[str] = ()  # the weights and the bias; without them, the value of the call
    extras: Mapping[str, str] = field(default_factory=dict)  # for further keys of a reply
    turned: bool = False  # the weights have a column for each class
    lowest: int | None = None  # the first class, as its predictions give it, if not reflin's

    def flags(self) -> list[str]:
        pairs = [("--set", f"{name}={value}") for name, value in self.set.items()]
        pairs += [("--call", self.call), ("--read", ", ".join(self.read))]
        return [f"{flag} {_quoted(text)}" for flag, text in pairs if text]

    def data(self, request: Message, expressions: Sequence[str]) -> dict[str, Any]:
        """Those of a request's values that it, or one of these expressions, names."""
        used = re.findall(r"\w+", " ".join([self.call, *self.set.values(), *expressions]))
        return {name: value for name, value in _bound_names(request).items() if name in used}


def _quoted(text: str) -> str:
    """Double quotes are easier to read around an apostrophe, where they are safe."""
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)


class Parameter(NamedTuple):
    name: str
    required: bool = True
    by_name: bool = False
    made: bool = False  # it is the constructor's


class Entry(NamedTuple):
    """A function, a class, or a method of a class or of an object."""

    name: str = ""
    parameters: Sequence[Parameter] = ()
    uses: Sequence[str] = ()
    outputs: Sequence[str] = ("",)  # the names of what it returns, where its source has them
    method: str = ""
    is_class: bool = False

    @property
    def is_model(self) -> bool:
        return bool(self.method) or self.is_class

    def __str__(self) -> str:
        return f"{self.name}.{self.method}" if self.method else self.name


def _bound_names(request: Message) -> dict[str, Any]:
    """What a binding may call the data of a request."""
    X, labels = np.array(request["X"], request.get("dtype", float)), np.array(request["t"])
    (n, d), classes = X.shape, request.get("classes")
    names = {"X": X, "n": n, "d": d, POINTS: np.array(request.get("points", X), float)}
    names[AXES] = np.vstack([np.zeros(d), np.eye(d)])
    if classes:
        return names | {"y": labels, "t": np.where(labels[:, None] == np.arange(classes), 1, -1)}
    Y = labels[:, None] * np.column_stack([X, np.ones(n)])
    y = (labels > 0).astype(int)
    return names | {"t": labels, "y": y, "X1": X[labels > 0], "X2": X[labels < 0], "Y": Y}


def name_in(path: str) -> str:
    """`w` for `model.w`, `result['w']` or `result$w`."""
    return (re.findall(r"[^\W\d]\w*", path) or [""])[-1]


def bare(tree: Any) -> Any:
    """A program's value as lists and dicts, without the text that reaches each part."""
    if not isinstance(tree, dict):
        return tree
    if not any(map(name_in, tree)):
        return [bare(part) for part in tree.values()]
    return {name_in(key): bare(part) for key, part in tree.items()}


def as_reply(binding: Binding, request: Message, values: Mapping[str, Message]) -> Message:
    """The values of a binding's expressions, in the protocol's words."""
    extras = {key: values[text] for key, text in binding.extras.items()}
    reply = {key: bare(found["value"]) for key, found in extras.items() if "value" in found}
    refused = reply.pop("refused", False) is True or reply.get("separable") is False
    if error := extras.get("predictions", {}).get("error"):
        reply["predict_error"] = error
    if "projection" in reply and AXES in binding.extras["projection"]:
        moved = np.array(reply["projection"], float)
        reply["projection"] = (moved[1:] - moved[0]).reshape(len(moved) - 1, -1).T.tolist()
    if binding.lowest is not None and "predictions" in reply:
        classes = np.array(reply["predictions"], float) - binding.lowest
        reply["predictions"] = (classes if "classes" in request else 2 * classes - 1).tolist()
    for key, text in zip(("weights", "bias"), binding.read, strict=False):
        if "error" in values[text]:
            return {"separable": False} if refused else {"error": values[text]["error"]}
        reply[key] = bare(values[text]["value"])
    if binding.turned and isinstance(reply.get("weights"), list):
        reply["weights"] = np.transpose(np.array(reply["weights"], object)).tolist()
    match reply.get("weights"):
        case [] | [None, *_]:
            return {"separable": False}
        case [list() as w, float() | int() as bias] if "bias" not in reply:
            return reply | {"weights": w, "bias": bias}
    return {"separable": False} if refused and not binding.read else reply
