"""The one way to the user's code: a batch of calls, and a result or a failure for each."""

import contextlib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ._autodiff import COTANGENT, VALUE
from ._loss import Arguments, Loss
from ._points import Point, generic

# Each call holds the named arguments, in order. Each result is what came back, or a Failure.
Evaluate = Callable[[list[Arguments]], Iterable[Any]]


class Failure(NamedTuple):
    reason: str
    missing: bool = False  # the call was never made, so the target is not to blame


def call_at(loss: Loss, point: Point) -> Arguments:
    call = {name: point.arguments[name] for name in loss.names}
    return call | {COTANGENT: np.array(point.cotangent)} if loss.autodiff else call


class Asker:
    """Keeps the results, and does not ask again what an earlier batch has answered."""

    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate
        self._known: dict[Any, Any] = {}
        self.dtypes: set[str] = set()  # of the results; none for plain numbers, as text gives them

    def __call__(self, questions: list[tuple[Loss, Point]]) -> list[Any]:
        calls = [call_at(*question) for question in questions]
        keys = [tuple((k, x.shape, x.tobytes()) for k, x in call.items()) for call in calls]
        new = [i for i, key in enumerate(keys) if key not in self._known]
        came = map(self._copied, self._evaluate([calls[i] for i in new]) if new else [])
        fresh = dict(zip(new, came, strict=True))
        results = [fresh[i] if i in fresh else self._known[key] for i, key in enumerate(keys)]
        self._known |= dict(zip(keys, results, strict=True))
        return results

    def numbers(self, loss: Loss, points: list[Point]) -> list[tuple[Point, np.ndarray]]:
        """At those of the points where they come back."""
        results = zip(points, self([(loss, point) for point in points]), strict=True)
        found = [(point, read(result, loss, point)) for point, result in results]
        return [(point, x) for point, x in found if isinstance(x, np.ndarray)]

    def fitting(self, losses: list[Loss]) -> list[Loss]:
        """Those whose results come back, each with the place of the value if that does too."""
        self([(loss, generic(loss)[0]) for loss in losses])  # in one batch
        found = []
        for loss in losses:
            last_may_be_bias = loss.has_bias and "b" not in loss.results and not loss.classes
            places = [None] if loss.autodiff else [0, None] if last_may_be_bias else [0, -1, None]
            ways = (replace(loss, value_at=place) for place in places)
            found += [way for way in ways if self.numbers(way, generic(loss)[:1])][:1]
        return found

    def _copied(self, result: Any) -> Any:
        """In lists, dicts and arrays of our own: a function may return the same buffer again."""
        if isinstance(result, Mapping) and result.keys() == {"dtype", "values"}:  # from a child
            self.dtypes.add(result["dtype"])
            return np.array(result["values"], object)
        if isinstance(result, Mapping):
            return {key: self._copied(part) for key, part in result.items()}
        if isinstance(result, list | tuple) and not isinstance(result, Failure):
            return [self._copied(part) for part in result]
        if hasattr(result, "dtype"):
            self.dtypes.add(str(result.dtype).removeprefix("torch."))
        # NumPy cannot read every tensor.
        return np.array(result.tolist(), object) if hasattr(result, "tolist") else result


def read(result: Any, loss: Loss, point: Point) -> np.ndarray | Failure:
    """The results end to end, the value first."""
    shapes = loss.shapes(point.arguments)
    if isinstance(result, Failure):
        return result
    try:
        if loss.value_at is None or isinstance(result, dict):
            return _read(result, shapes)
        if not isinstance(result, list) or len(result) not in (2, len(shapes)):
            raise ValueError(f"expected the value and the gradient, got {_outline(result)}")
        rest = list(result)
        value = _read(rest.pop(loss.value_at), {VALUE: shapes.pop(VALUE)})
        return np.r_[value, _read(rest[0] if len(rest) == 1 else rest, shapes)]
    except ValueError as error:
        return Failure(str(error))


def _read(result: Any, shapes: dict[str, tuple[int, ...]]) -> np.ndarray:
    parts, each = result if isinstance(result, list) else [], list(shapes.values())
    if isinstance(result, dict):
        spellings = [
            (k, "loss", "cost") if k == VALUE else (k, f"d{k}", f"grad_{k}") for k in shapes
        ]
        parts = [next((result[key] for key in keys if key in result), None) for keys in spellings]
    whole = each if len(each) == 1 else [(sum(map(math.prod, each)),)]
    for layout in zip(parts, each, strict=True), zip([result], whole, strict=True):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return np.concatenate([_numbers(*part) for part in layout])
    wanted = " and ".join(f"{name} of shape {shape}" for name, shape in shapes.items())
    raise ValueError(f"expected a result for {wanted}, got {_outline(result)}")


def _numbers(part: Any, shape: tuple[int, ...]) -> np.ndarray:
    x = np.array(part, dtype=float)
    if x.ndim == 0 and x == 0:  # Python's sum over no mistakes
        return np.zeros(math.prod(shape))
    if part is None or x.squeeze().shape != tuple(size for size in shape if size != 1):
        raise ValueError
    return x.ravel()


def _outline(result: Any) -> str:
    if isinstance(result, dict):
        return "{" + ", ".join(f"{key!r}: {_outline(x)}" for key, x in result.items()) + "}"
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return "None" if result is None else f"shape {np.array(result, float).shape}"
    if isinstance(result, list):
        return f"({', '.join(map(_outline, result[:6]))}{', …' * (len(result) > 6)})"
    return f"{result!r:.80}"
