"""The protocol: how a case becomes a request, and a reply an answer."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ._case import Case, augmented
from ._watched import Watched

LABELS = {"pm1": (-1, 1), "01": (0, 1), "12": (1, 2)}  # negative, positive
CHOICES = {
    "labels": tuple(LABELS),
    "bias": ("last", "first", "none", "threshold"),
    "layout": ("rows", "columns", "augmented", "normalised", "classes", "labelled"),
    "returns": ("weights", "direction", "predictions", "counts"),
}
MAX_DIMENSION, MAX_CLASSES = 1024, 20
LONGEST_VECTOR = 40  # that is shown in full
OVERFLOWING = 1e100  # a weight this large is on its way to infinity


@dataclass(frozen=True)
class Wiring:
    """What the user declares about the target's inputs and outputs."""

    labels: str = "pm1"
    bias: str = "last"
    layout: str = "rows"
    returns: str = "weights"
    dimension: int | None = None
    classes: int | None = None
    ones_added: bool = False  # by us, to a target that has no bias

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.dimension is not None:
            whole_number(self.dimension, "dimension", 1, MAX_DIMENSION)
        if self.classes is not None:
            whole_number(self.classes, "classes", 2, MAX_CLASSES)
            if self.layout in ("normalised", "classes"):
                raise ValueError(f"the layout {self.layout!r} has no meaning with classes")

    def declared(self) -> dict[str, Any]:
        own = replace(self, layout="rows", ones_added=False) if self.ones_added else self
        return {k: v for k, v in asdict(own).items() if v != getattr(Wiring, k)}

    def request(self, method: str, case: Case, *, points: bool) -> dict[str, Any]:
        signs = case.t[:, None] if self.layout == "normalised" else 1
        request: dict[str, Any] = {
            "id": case.id,
            "method": method,
            "X": self._laid_out(case.X, signs),
            "t": self._coded(case),
        }
        if self.classes:
            request["classes"] = self.classes
        if case.dtype != "float64":
            request["dtype"] = case.dtype
        if points:
            request["points"] = self._laid_out(case.points, 1)
        return request

    @property
    def has_ones(self) -> bool:
        return self.layout in ("augmented", "normalised")

    @property
    def first_class(self) -> int:
        return int(self.labels == "12")

    def _coded(self, case: Case) -> list[int]:
        if self.classes:
            return (case.t + self.first_class).tolist()
        return [LABELS[self.labels][int(label > 0)] for label in case.t]

    def _laid_out(self, X: np.ndarray, signs: Any) -> list[Any]:
        if self.has_ones:
            X = signs * np.roll(augmented(X), int(self.bias == "first"), axis=1)
        return (X.T if self.layout == "columns" else X).tolist()


def whole_number(value: Any, name: str, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


@dataclass(frozen=True, eq=False)
class Answer:
    """`fault` is None, or refused, error, crash, hang, memory, shape, nan or missing."""

    a: np.ndarray | None = None  # bias last, and 0 where none came back; a row for each class
    has_bias: bool = True
    predictions: np.ndarray | None = None  # at the case's points, in the case's labels
    trace: np.ndarray | None = None
    start: np.ndarray | None = None
    projection: np.ndarray | None = None  # Fisher's axes, one to a row
    counts: np.ndarray | None = None  # the dual's, one for each sample
    fault: str | None = None
    detail: str = ""  # of the fault, or of an error in `predict`
    watched: Watched | None = None

    def numbers(self, case: Case) -> np.ndarray | None:
        """The weights end to end, then the biases. For a kernel, its coefficients and a 0."""
        if self.a is None:
            return None if self.counts is None else np.append(self.counts * case.t, 0.0)
        return np.append(self.a[..., :-1], self.a[..., -1])

    @property
    def is_empty(self) -> bool:
        return all(x is None for x in (self.a, self.predictions, self.projection, self.counts))

    def negated(self) -> "Answer":
        turned = {
            k: 0.0 - v for k in ("a", "trace", "start") if (v := getattr(self, k)) is not None
        }
        return replace(self, **turned)

    def __str__(self) -> str:
        if self.fault:
            return self.detail
        if self.a is not None:
            return show(self.a, bias=self.has_bias)
        if self.counts is not None:
            return f"counts [{', '.join(f'{v:g}' for v in self.counts)}]"
        if self.projection is None:
            return "predictions only"
        return show(augmented(self.projection), bias=False)


def show(a: Any, *, bias: bool = True) -> str:
    if np.ndim(a) == 2:
        return "; ".join(show(row, bias=bias) for row in a)
    first = [f"{v + 0.0:.8g}" for v in a[:-1][:LONGEST_VECTOR]]
    more = f", and {len(a) - 1 - len(first)} more" * (len(a) - 1 > len(first))
    return f"w = ({', '.join(first)}{more})" + f", w0 = {a[-1] + 0.0:.8g}" * bias


def listed(values: Any, most: int = 10) -> str:
    return f"({', '.join(f'{v + 0.0:.6g}' for v in values[:most])}{', …' * (len(values) > most)})"


def read_reply(reply: dict[str, Any], case: Case, wiring: Wiring) -> Answer:
    watched = Watched(reply["watched"]) if "watched" in reply else None
    if watched and watched.stopped:
        return Answer(fault="hang", detail="it ran on, and was stopped", watched=watched)
    return replace(_answer(reply, case, wiring), watched=watched)


def _answer(reply: dict[str, Any], case: Case, wiring: Wiring) -> Answer:
    if "fault" in reply:
        return Answer(fault=str(reply["fault"]), detail=str(reply.get("error")))
    if reply.get("error"):
        return Answer(fault="error", detail=str(reply["error"])[:300])
    if reply.get("separable") is False or ("weights" in reply and reply["weights"] is None):
        return Answer(fault="refused", detail='"not separable"')
    try:
        answer = _read(reply, case, wiring)
    except (TypeError, ValueError, OverflowError) as error:
        return Answer(fault="shape", detail=str(error)[:300])
    numbers = answer.projection if answer.a is None else answer.a
    if numbers is not None and not (np.abs(numbers) < OVERFLOWING).all():
        return Answer(fault="nan", detail=str(answer))
    return answer


def _read(reply: dict[str, Any], case: Case, wiring: Wiring) -> Answer:
    d, weights, bias = case.X.shape[1], reply.get("weights"), reply.get("bias")
    answer = Answer(
        predictions=_predictions(reply.get("predictions"), case, wiring),
        detail=str(reply.get("predict_error", "")),
    )
    if wiring.bias == "threshold" and bias is None:
        bias = reply.get("threshold")
    kept = reply.get("counts", ())  # by an estimator
    if wiring.returns == "counts" and weights is None and np.size(kept) == len(case.t):
        weights = kept
    axes = reply.get("projection")
    if axes is not None and answer.predictions is None and bias is None:
        weights = None  # a transformer, whose matrix need not be a discriminant
    if wiring.returns == "direction" and weights is not None and wiring.classes:
        axes, weights = weights if axes is None else axes, None
    if axes is not None and wiring.classes:
        answer = replace(answer, projection=_rows(axes, d))
    elif axes is not None and weights is None:
        weights = _rows(axes, d)[0]
    if wiring.returns == "predictions" or weights is None:
        if answer.is_empty and not answer.detail:
            raise ValueError("neither weights nor one label for each point")
        return answer
    if wiring.classes:
        return _discriminants(answer, weights, bias, d, wiring)
    if wiring.returns == "direction" and d > 1 and np.shape(weights) == (d, d):
        weights = _rows(weights, d)[:, 0]  # every eigenvector, the leading one first
    if wiring.returns == "counts":
        counts = np.abs(np.array(weights, float).reshape(len(case.t)))
        answer, signed = replace(answer, counts=counts), counts * case.t
        weights, bias = signed @ case.X, signed.sum() if bias is None else bias
        wiring = replace(wiring, returns="weights")
    a, has_bias = _weights(weights, bias, d, wiring)
    rows = [_weights(row, None, d, wiring)[0] for row in reply.get("trace") or []]
    start = None if reply.get("start") is None else np.array(reply["start"], float).ravel()
    trace = np.array(rows) if rows else None
    return replace(answer, a=a, has_bias=has_bias, trace=trace, start=start)


def _rows(given: Any, d: int) -> np.ndarray:
    """Axes, which may come as columns. Those beyond the rank may be complex, and so be text."""
    real = np.vectorize(lambda v: 0.0 if isinstance(v, str) else v, [float])
    axes = np.atleast_2d(real(np.array(given, object)))
    axes = axes if axes.shape[1] == d else axes.T
    if axes.ndim != 2 or axes.shape[1] != d or not len(axes):
        raise ValueError(f"axes of shape {np.shape(given)} for {d} features")
    return axes


def _discriminants(answer: Answer, weights: Any, bias: Any, d: int, wiring: Wiring) -> Answer:
    W, K = np.atleast_2d(np.array(weights, float)), wiring.classes or 0
    biases = [None] * K if bias is None else np.array(bias, float).ravel()
    if K == 2 and W.size in (d, d + 1) and len(W) == 1:  # one discriminant serves two classes
        W, biases = np.outer([-1, 1], W), biases if bias is None else np.outer([-1, 1], bias)
    W = W if len(W) == K else W.T
    if len(W) != K or len(biases) != K:
        raise ValueError(f"weights of shape {np.shape(weights)} for {K} classes and {d} features")
    rows = [_weights(w, w0, d, wiring) for w, w0 in zip(W, biases, strict=True)]
    return replace(answer, a=np.array([a for a, _ in rows]), has_bias=rows[0][1])


def _weights(weights: Any, bias: Any, d: int, wiring: Wiring) -> tuple[np.ndarray, bool]:
    w = np.array(weights, float).ravel()
    if len(w) == d + 1:  # what comes beside it is no bias, but a count or the like
        w, w0 = (w[1:], w[:1]) if wiring.bias == "first" else (w[:-1], w[-1:])
    else:
        w0 = np.array([] if bias is None else bias, float).ravel()
        if wiring.bias == "first" and (len(w), len(w0)) == (1, d):
            w, w0 = w0, w
    if len(w) != d or (len(w0) > 1 and wiring.returns == "weights" and wiring.bias != "none"):
        raise ValueError(f"{len(w)} weights and {len(w0)} biases for {d} features")
    has_bias = len(w0) == 1 and wiring.bias != "none" and wiring.returns == "weights"
    sign = -1 if wiring.bias == "threshold" else 1
    return np.append(w, sign * w0 if has_bias else 0.0), has_bias


def _predictions(given: Any, case: Case, wiring: Wiring) -> np.ndarray | None:
    """None unless these are labels: a regressor's `predict` gives scores."""
    if given is None:
        return None
    values = np.array(given, float).ravel()
    if len(values) != len(case.points):
        return None
    if wiring.classes:
        return None if (values % 1).any() else values - wiring.first_class
    for negative, positive in (LABELS[wiring.labels], (-1, 1), (0, 1)):
        if np.isin(values, (negative, positive, 0)).all():  # sign() gives 0 on the boundary
            return np.where(values == positive, 1, np.where(values == negative, -1, 0))
    return None
