"""One sample's term of the loss: any function of its scores and its class."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._local import Local, exactly, examine, joints
from ._precision import Precision
from ._tape import Variable


def _largest(shortfalls: np.ndarray) -> Any:
    return functools.reduce(Variable.maximum, shortfalls).maximum(0)


def _softplus(shortfalls: np.ndarray) -> Any:
    return np.log1p(np.exp(shortfalls).sum())


class Named(NamedTuple):
    """A loss of the shortfalls: for each rival, the margin less the true class's lead over it."""

    loss: Callable[[np.ndarray], Any]
    margin: float  # the default
    one_score: bool = True  # whether it is a loss for two classes that share a discriminant
    many_scores: bool = False  # whether it takes `classes`


NAMED = {
    "perceptron": Named(_largest, 0, many_scores=True),
    "hinge": Named(_largest, 1),
    "squared-hinge": Named(lambda s: _largest(s) ** 2, 1),
    "relaxation": Named(lambda s: _largest(s) ** 2 / 2, 1),  # and each term is divided by ‖y‖²
    "logistic": Named(_softplus, 0),
    # Its shortfalls are those of all the scores from their targets.
    "squared-error": Named(lambda s: (s * s).sum(), 1, many_scores=True),
    "softmax": Named(_softplus, 0, False, True),
    "multiclass-hinge": Named(lambda s: sum(x.maximum(0) for x in s), 1, False, True),
    "crammer-singer": Named(_largest, 1, False, True),
}


class Term:
    """f(scores, k), where k counts from 0. With one score, k is 1 for the positive class."""

    def __init__(self, f: Callable[[np.ndarray, int], Any], size: int) -> None:
        self._f, self._size = f, size
        some = range(min(max(size, 2), 4))
        found = (joints(functools.partial(self._at_margin, k=k)) for k in some)
        self.joints = np.array(sorted(set().union(*found)))
        self._usual = functools.cache(self._usual_sizes)

    def _own(self, k: int) -> np.ndarray:
        """The change in the scores that adds 1 to the margin."""
        return np.eye(self._size)[k] if self._size > 1 else np.array([2.0 * k - 1])

    def _rivals(self, k: int) -> np.ndarray:
        """As in a ladder of margins: the best rival scores 0, and the others −1."""
        return -1.0 * ((np.arange(self._size) - k) % self._size > 1)

    def _at_margin(self, m: np.ndarray, k: int) -> Any:
        return self._f(m * self._own(k) + self._rivals(k), k)

    def _usual_sizes(self, k: int) -> tuple[float, float]:
        """A value or slope near 0 may be the difference of two this large, as sigmoid(g) − y is."""
        x = np.outer([-0.5, 0.5], self._own(k)) + self._rivals(k)
        run = exactly(lambda s: self._f(s, k), x, -self._own(k))
        return abs(run.values).max(), abs(run.slopes).max()

    def at(self, S: np.ndarray, y: np.ndarray, errors: np.ndarray, precision: Precision) -> Local:
        """For exact scores S, which a right program has to within `errors`."""
        classes = np.unique(y).tolist()
        parts = [self._of_class(k, S[y == k], errors[y == k], precision) for k in classes]
        order = np.argsort(np.argsort(y, kind="stable"))
        return Local(*(np.concatenate(part)[order] for part in zip(*parts, strict=True)))

    def _of_class(self, k: int, S: np.ndarray, errors: np.ndarray, precision: Precision) -> Local:
        own, s, unit = self._own(k), S.astype(float), precision.unit
        value, slope = self._usual(k)
        if self._size > 1:  # a program may subtract one score from another, and add a margin
            errors = 0 * errors + errors.max(axis=1, keepdims=True) + unit * value / (slope or 1)
        # On a kink the textbook counts the sample in full, against the first of tied rivals.
        side = 1 / (np.arange(self._size) + np.pi) - own
        # Rounding may reach past two kinks, and must not miss the piece between them.
        margins = s @ own - (np.delete(s, k, axis=1).max(axis=1) if self._size > 1 else 0)
        between = (self.joints[1:] + self.joints[:-1]) / 2
        stops = (between - margins[:, None])[..., None] * own
        local = examine(lambda x: self._f(x, k), S, errors, precision, side, stops)

        # exp(s − ln Σ exp(s)) loses as much as the largest score's last bit, until it is flat.
        curvature = (local.slope_errors / (errors + 2**-44)).max(axis=1)
        cancelled = np.minimum(2 * curvature, unit * slope * abs(s).max(axis=1))
        # Far out, libraries cut a curve short on purpose: softplus becomes a line above 20.
        cut_short = 2**-24 * slope * local.saturated
        steepest = np.maximum(abs(local.slopes) + (local.high - local.low)[:, :-1], slope)
        floor = slope * errors[:, :2].sum(axis=1)
        return local._replace(
            value_errors=np.maximum(local.value_errors, floor) + 2 * unit * value + cut_short,
            slope_errors=local.slope_errors + 2 * unit * steepest + np.c_[cancelled + cut_short],
        )


@functools.lru_cache(64)
def named(name: str, size: int, margin: float, negative_target: int) -> Term:
    def shortfalls(s: np.ndarray, k: int) -> np.ndarray:
        if name == "squared-error":
            positive = np.arange(size) == k if size > 1 else k
            return margin * np.where(positive, 1, negative_target) - s
        return (margin - s[k]) + np.delete(s, k) if size > 1 else margin - (2 * k - 1) * s

    return Term(lambda s, k: NAMED[name].loss(shortfalls(s, k)), size)


@functools.lru_cache(8)
def own(f: Callable[..., Any], size: int, negative_label: int) -> Term:
    if size > 1:
        return Term(f, size)
    if takes_class(f):
        return Term(lambda s, k: f(s[0], 1 if k else negative_label), size)
    return Term(lambda s, k: f((2 * k - 1) * s[0]), size)


def takes_class(f: Callable[..., Any]) -> bool:
    """Whether it is a function of scores and a class, rather than of a margin."""
    try:
        inspect.signature(f).bind(0)
    except (TypeError, ValueError) as error:  # some built-in functions have no signature
        return isinstance(error, TypeError)
    return False


def formula(text: str, *names: str) -> Callable[..., Any]:
    """An expression in these names, as a function of them."""
    known = {name: getattr(np, name) for name in ("exp", "log", "log1p", "sqrt", "tanh")}
    try:
        return eval(f"lambda {', '.join(names)}: {text.strip()}", {**known, "np": np})
    except SyntaxError:
        raise ValueError(f"{text!r} is not a Python expression in {' and '.join(names)}") from None
