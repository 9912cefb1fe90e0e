"""The one way to the user's code: a batch of calls, and a result or a failure for each."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ._autodiff import COTANGENT, VALUE
from ._loss import Arguments, Loss
from ._points import Point, generic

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
        return [read(x, *asked) for x, asked in zip(self.raw(questions), questions, strict=True)]

    def raw(self, questions: list[tuple[Loss, Point]]) -> list[Any]:
        calls = [call_at(*question) for question in questions]
        keys = [tuple((k, x.shape, x.tobytes()) for k, x in call.items()) for call in calls]
        new = [i for i, key in enumerate(keys) if key not in self._known]
        fresh = dict(zip(new, self._evaluate([calls[i] for i in new]) if new else [], strict=True))
        results = [fresh[i] if i in fresh else self._known[key] for i, key in enumerate(keys)]
        self._known |= dict(zip(keys, results, strict=True))
        return results

    def as_returned(self, losses: list[Loss]) -> list[Loss | None]:
        """Each loss, with the place of the value if that comes back too. None if nothing fits."""
        questions = [(loss, generic(loss)[0]) for loss in losses]
        return [
            next((x for x in _returns(loss) if isinstance(read(result, x, point), Answer)), None)
            for result, (loss, point) in zip(self.raw(questions), questions, strict=True)
        ]


def _returns(loss: Loss) -> list[Loss]:
    if loss.autodiff:
        return [loss]
    last_may_be_bias = loss.has_bias and "b" not in loss.results and not loss.classes
    places = (0, None) if last_may_be_bias else (0, -1, None)
    return [replace(loss, value_at=place) for place in places]


def read(result: Any, loss: Loss, point: Point) -> Answer | Failure:
    shapes = loss.shapes(point.arguments)
    if loss.value_at is None or isinstance(result, Mapping | Failure):
        return _read(result, shapes)
    if not isinstance(result, list | tuple) or len(result) not in (2, len(shapes)):
        return Failure(f"expected the value and the gradient, got {_outline(result)}")
    rest = list(result)
    value = _read(rest.pop(loss.value_at), {VALUE: shapes.pop(VALUE)})
    gradient = _read(rest[0] if len(rest) == 1 else rest, shapes)
    if isinstance(value, Answer) and isinstance(gradient, Answer):
        return Answer(np.r_[value.numbers, gradient.numbers], _dtypes(result))
    return value if isinstance(value, Failure) else gradient


def _read(result: Any, shapes: dict[str, tuple[int, ...]]) -> Answer | Failure:
    if isinstance(result, Failure):
        return result
    total = sum(map(math.prod, shapes.values()))
    layouts = []
    if isinstance(result, Mapping):
        spellings = [
            (name, "loss", "cost") if name == VALUE else (name, f"d{name}", f"grad_{name}")
            for name in shapes
        ]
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
