"""The one way to the user's code: a batch of calls, and a result or a failure for each."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._loss import Arguments, Loss
from ._points import Point

COTANGENT = "cotangent"
# Each call holds the named arguments, in order. Each result is what came back, or a Failure.
Evaluate = Callable[[list[Arguments]], list[Any]]


class Failure(NamedTuple):
    reason: str
    missing: bool = False  # the call was never made, so the target is not to blame


class Answer(NamedTuple):
    numbers: np.ndarray  # the results, end to end
    dtypes: set[str]  # empty for plain numbers, as text gives them


def in_process(fn: Callable[[Arguments], Any]) -> Evaluate:
    def attempt(call: Arguments) -> Any:
        try:
            with np.errstate(all="ignore"):
                return _snapshot(fn({name: x.copy() for name, x in call.items()}))
        except Exception as error:
            return Failure(f"{type(error).__name__}: {error}")

    return lambda calls: [attempt(call) for call in calls]


def _snapshot(result: Any) -> Any:
    """A function may return the same buffer each time."""
    if isinstance(result, Mapping):
        return {key: _snapshot(part) for key, part in result.items()}
    if isinstance(result, list | tuple):
        return [_snapshot(part) for part in result]
    if hasattr(result, "detach"):
        return result.detach().clone()
    return result.copy() if isinstance(result, np.ndarray) else result


def call_at(loss: Loss, point: Point) -> Arguments:
    call = {name: point.arguments[name] for name in loss.names}
    return call | {COTANGENT: np.array(point.cotangent)} if loss.autodiff else call


def describe_call(loss: Loss, point: Point) -> str:
    def described(name: str) -> str:
        x = point.arguments[name]
        return f"{name}: {x.dtype}{list(x.shape)}" if x.shape else f"{name}: a number"

    return f"fn({', '.join(map(described, loss.names))})"


class Asker:
    """Reads the results, and does not ask again what an earlier batch has answered."""

    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate
        self._known: dict[Any, Any] = {}

    def __call__(self, questions: list[tuple[Loss, Point]]) -> list[Answer | Failure]:
        calls = [call_at(*question) for question in questions]
        keys = [tuple((k, x.shape, x.tobytes()) for k, x in call.items()) for call in calls]
        new = [i for i, key in enumerate(keys) if key not in self._known]
        fresh = dict(zip(new, self._evaluate([calls[i] for i in new]) if new else [], strict=True))
        results = [fresh[i] if i in fresh else self._known[key] for i, key in enumerate(keys)]
        self._known |= dict(zip(keys, results, strict=True))
        return [
            _read(result, loss.shapes(point.arguments))
            for result, (loss, point) in zip(results, questions, strict=True)
        ]


def _read(result: Any, shapes: dict[str, tuple[int, ...]]) -> Answer | Failure:
    if isinstance(result, Failure):
        return result
    total = sum(map(math.prod, shapes.values()))
    layouts = []
    if isinstance(result, Mapping):
        spellings = [(name, f"d{name}", f"grad_{name}") for name in shapes]
        parts = [next((result[key] for key in keys if key in result), None) for keys in spellings]
        layouts.append(list(zip(parts, shapes.values(), strict=True)))
    elif isinstance(result, list | tuple) and len(result) == len(shapes):
        layouts.append(list(zip(result, shapes.values(), strict=True)))
    layouts.append([(result, next(iter(shapes.values())) if len(shapes) == 1 else (total,))])
    for layout in layouts:
        try:
            return Answer(np.concatenate([_numbers(*part) for part in layout]), _dtypes(result))
        except (TypeError, ValueError, OverflowError):
            continue
    wanted = " and ".join(f"{name} of shape {shape}" for name, shape in shapes.items())
    return Failure(f"expected a result for {wanted}, got {_outline(result)}")


def _numbers(part: Any, shape: tuple[int, ...]) -> np.ndarray:
    plain = _plain(part)
    if plain is None or np.iscomplexobj(plain):
        raise TypeError
    x = np.array(plain, dtype=float)
    if x.ndim == 0 and x == 0:  # Python's sum over no mistakes
        return np.zeros(math.prod(shape))
    if x.squeeze().shape != tuple(size for size in shape if size != 1):
        raise ValueError
    return x.ravel()


def _plain(part: Any) -> Any:
    if isinstance(part, list | tuple):
        return [_plain(item) for item in part]
    return part.tolist() if hasattr(part, "tolist") else part  # NumPy cannot read every tensor


def _dtypes(result: Any) -> set[str]:
    if isinstance(result, Mapping):
        result = list(result.values())
    if isinstance(result, list | tuple):
        return set().union(*map(_dtypes, result))
    return {str(result.dtype).removeprefix("torch.")} if hasattr(result, "dtype") else set()


def _outline(result: Any) -> str:
    if isinstance(result, Mapping):
        return "{" + ", ".join(f"{key!r}: {_outline(x)}" for key, x in result.items()) + "}"
    try:
        x = np.array(_plain(result))
    except ValueError:
        return f"({', '.join(map(_outline, result[:6]))}{', …' * (len(result) > 6)})"
    return f"shape {x.shape}" if x.dtype.kind in "biuf" else f"{result!r:.80}"
