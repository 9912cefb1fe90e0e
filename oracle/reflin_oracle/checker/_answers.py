"""The protocol: how a case becomes a request, and a reply an answer."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ._cases import Case, augmented

LABELS = {"pm1": (-1, 1), "01": (0, 1), "12": (1, 2)}  # negative, positive
CHOICES = {
    "labels": tuple(LABELS),
    "bias": ("last", "first", "none"),
    "layout": ("rows", "columns", "augmented", "normalised"),
    "returns": ("weights", "direction", "predictions"),
}
MAX_DIMENSION = 100


@dataclass(frozen=True)
class Wiring:
    """What the user declares about the target's inputs and outputs."""

    labels: str = "pm1"
    bias: str = "last"
    layout: str = "rows"
    returns: str = "weights"
    dimension: int | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.dimension is not None:
            whole_number(self.dimension, "dimension", 1, MAX_DIMENSION)

    def declared(self) -> dict[str, Any]:
        return {k: v for k, v in asdict(self).items() if v != getattr(Wiring, k)}

    def request(self, method: str, case: Case, *, points: bool) -> dict[str, Any]:
        negative, positive = LABELS[self.labels]
        signs = case.t[:, None] if self.layout == "normalised" else 1
        request = {
            "id": case.id,
            "method": method,
            "X": self._laid_out(case.X, signs),
            "t": [positive if label > 0 else negative for label in case.t],
        }
        if case.dtype != "float64":
            request["dtype"] = case.dtype
        if points:
            request["points"] = self._laid_out(case.points, 1)
        return request

    def _laid_out(self, X: np.ndarray, signs: Any) -> list[Any]:
        if self.layout in ("augmented", "normalised"):
            X = signs * np.roll(augmented(X), int(self.bias == "first"), axis=1)
        return (X.T if self.layout == "columns" else X).tolist()


def whole_number(value: Any, name: str, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


@dataclass(frozen=True, eq=False)
class Answer:
    """`fault` is None, or refused (not separable), error, crash, hang, shape, nan or missing."""

    a: np.ndarray | None = None  # bias last; 0 where none came back
    has_bias: bool = True
    predictions: np.ndarray | None = None  # ±1 at the case's points
    trace: np.ndarray | None = None
    fault: str | None = None
    detail: str = ""

    def negated(self) -> "Answer":
        trace = None if self.trace is None else -self.trace
        return self if self.a is None else replace(self, a=0.0 - self.a, trace=trace)

    def __str__(self) -> str:
        if self.fault:
            return self.detail
        if self.a is None:
            return "predictions only"
        return show(self.a) if self.has_bias else show(self.a).partition(", w0")[0]


def show(a: Any) -> str:
    return f"w = ({', '.join(f'{v:.8g}' for v in a[:-1])}), w0 = {a[-1]:.8g}"


def read_reply(reply: dict[str, Any], case: Case, wiring: Wiring) -> Answer:
    if "fault" in reply:
        return Answer(fault=str(reply["fault"]), detail=str(reply.get("error")))
    if reply.get("error"):
        return Answer(fault="error", detail=str(reply["error"])[:300])
    if reply.get("separable") is False or ("weights" in reply and reply["weights"] is None):
        return Answer(fault="refused", detail='"not separable"')
    try:
        predictions = _predictions(reply.get("predictions"), case, wiring)
        if wiring.returns == "predictions" or "weights" not in reply:
            if predictions is None:
                raise ValueError("neither weights nor one label for each point")
            return Answer(predictions=predictions)
        a, has_bias = _weights(reply["weights"], reply.get("bias"), case.X.shape[1], wiring)
        rows = [_weights(row, None, len(a) - 1, wiring)[0] for row in reply.get("trace") or []]
    except (TypeError, ValueError, OverflowError) as error:
        return Answer(fault="shape", detail=str(error)[:300])
    if not np.isfinite(a).all():
        return Answer(fault="nan", detail=show(a))
    return Answer(a, has_bias, predictions, np.array(rows) if rows else None)


def _weights(weights: Any, bias: Any, d: int, wiring: Wiring) -> tuple[np.ndarray, bool]:
    w = np.array(weights, float).ravel()
    w0 = np.array([] if bias is None else bias, float).ravel()
    if wiring.layout in ("augmented", "normalised") and len(w) == d + 1 and not w0.any():
        w0 = w0[:0]  # the bias is the weight of the added 1
    if wiring.bias == "first" and (len(w), len(w0)) == (1, d):
        w, w0 = w0, w
    elif not len(w0) and len(w) == d + 1:
        w, w0 = (w[1:], w[:1]) if wiring.bias == "first" else (w[:-1], w[-1:])
    if len(w) != d or len(w0) > 1:
        raise ValueError(f"{len(w)} weights and {len(w0)} biases for {d} features")
    has_bias = len(w0) == 1 and wiring.bias != "none" and wiring.returns == "weights"
    return np.append(w, w0 if has_bias else 0.0), has_bias


def _predictions(given: Any, case: Case, wiring: Wiring) -> np.ndarray | None:
    """None unless these are labels: a regressor's `predict` gives scores."""
    if given is None:
        return None
    values = np.array(given, float).ravel()
    if len(values) != len(case.points):
        return None
    for negative, positive in (LABELS[wiring.labels], (-1, 1), (0, 1)):
        if np.isin(values, (negative, positive, 0)).all():  # sign() gives 0 on the boundary
            return np.where(values == positive, 1, np.where(values == negative, -1, 0))
    return None


@dataclass(frozen=True)
class Precision:
    """How far a weight may lie from the true one: `absolute`, plus `relative` of the largest."""

    absolute: float = 0.0
    relative: float = 1e-4  # allows for float32 arithmetic, and for six printed digits

    @staticmethod
    def of(vectors: Iterable[np.ndarray], decimals: int | None, digits: int | None) -> "Precision":
        """As declared, or else the fewest decimals or digits that write every number seen."""
        values = [float(v) for a in vectors for v in a]

        def fewest(counts: range, kind: str) -> int | None:
            for count in counts:
                if np.allclose([float(f"{v:.{count}{kind}}") for v in values], values, 2e-7, 0):
                    return count
            return None

        if decimals is None and digits is None:
            decimals, digits = fewest(range(2, 6), "f"), fewest(range(3, 6), "g")
        return Precision(
            0.0 if decimals is None else 0.51 * 10.0**-decimals,
            max(Precision.relative, 0.0 if digits is None else 5.1 * 10.0**-digits),
        )

    def slack(self, a: np.ndarray) -> float:
        return self.absolute + self.relative * float(np.abs(a).max())

    def same(self, got: np.ndarray, right: np.ndarray) -> bool:
        return bool(np.abs(got - right).max() <= self.slack(right) + 1e-12)

    def along(self, got: np.ndarray, right: np.ndarray) -> float | None:
        """The positive factor that takes `right` to `got`, if there is one."""
        if not right.any() or (factor := float(got @ right / (right @ right))) <= 0:
            return None
        return factor if np.abs(got - factor * right).max() <= 2 * self.slack(got) else None

    def score_slack(self, a: np.ndarray, X: np.ndarray) -> np.ndarray:
        """How much of each sample's score the rounding of the weights could account for."""
        sizes = np.abs(augmented(X))
        return self.absolute * sizes.sum(axis=1) + self.relative * (sizes @ np.abs(a))
