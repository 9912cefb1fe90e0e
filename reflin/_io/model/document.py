"""A model as plain data: what its file holds, and its pickle."""

import dataclasses
from typing import Any

import jax
import numpy as np

from reflin._api.model import Model, Run
from reflin._api.standard import Standard
from reflin._api.tasks import STRATEGIES, discriminants
from reflin._core.state import Cuts, Moments, Projection, Status, Trace
from reflin._io.model.reading_file import reading_from

FORMAT, VERSION = "reflin-model", 3
OPTIONAL = (
    "support_vectors",
    "coefficients",
    "cuts",
    "targets",
    "moments",
    "reading",
    "standard",
    "run",
)


def document_of(model: Model) -> dict[str, Any]:
    """All but the method and the labels. Only the arrays of numbers are not yet JSON's types."""
    view, run = model._projection, model._run
    fields = [x.name for x in dataclasses.fields(model) if not x.name.startswith("_")]
    document = {
        "version": VERSION,
        **{name: getattr(model, name) for name in fields if name not in ("method", "classes")},
        "projection": view and dict(zip(view._fields[:3], view, strict=False)),
        "moments": view and view.moments,
        "reading": model._reading and dataclasses.asdict(model._reading),
        "standard": model._standard,
        "run": run and {name: x for name, x in run._asdict().items() if x is not None},
    }
    given = {name: x for name, x in document.items() if x is not None or name not in OPTIONAL}
    return plain(given, keep_arrays=True)


def plain(value: Any, keep_arrays: bool = False) -> Any:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if isinstance(value, Status):
        return value.name.lower()
    if isinstance(value, np.ndarray) and value.dtype.kind in "if":
        if keep_arrays:
            return value
        if np.isfinite(value).all():
            return value.tolist()
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: plain(item, keep_arrays) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, keep_arrays) for item in value]
    # JSON has no word for infinity.
    return str(value) if isinstance(value, float) and not np.isfinite(value) else value


def model_from(document: dict[str, Any], method: Any, classes: np.ndarray) -> Model:
    two, multiclass = len(classes) == 2, document["multiclass"]
    require(multiclass in ((None,) if two else STRATEGIES), "multiclass")
    each: tuple = () if two else (discriminants(len(classes), multiclass),)

    terms = "coefficients" if method._kernel else "weights"
    weights, bias = _array(document, terms, (*each, None)), _array(document, "bias", each)
    require(np.isfinite(weights).all() and np.isfinite(bias).all(), f"{terms} or bias")
    discriminant, d = {"weights": None, terms: weights}, weights.shape[-1]
    if method._kernel:
        vectors = _array(document, "support_vectors", (d, None))
        require(np.isfinite(vectors).all() and method.gamma, "support_vectors or gamma")
        discriminant["support_vectors"], d = vectors, vectors.shape[1]
    names = document["feature_names"]
    if names is not None:
        require(isinstance(names, list) and all(isinstance(x, str) for x in names), "feature_names")
        require(len(set(names)) == len(names) == d, "feature_names")

    def per_discriminant(name: str, read: Any) -> Any:
        require(two or len(document[name]) == each[0], name)
        return read(document[name]) if two else tuple(map(read, document[name]))

    def optional(name: str, shape: tuple, dtype: type) -> Any:
        return None if document[name] is None else _array(document, name, shape, dtype)

    return Model(
        method=method,
        classes=classes,
        multiclass=multiclass,
        **discriminant,
        bias=bias,
        status=per_discriminant("status", lambda name: Status[name.upper()]),
        steps=_array(document, "steps", each, int),
        updates=_array(document, "updates", each, int),
        rank=optional("rank", each, int),
        condition=optional("condition", each, float),
        counts=optional("counts", (*each, None), int),
        targets=_array(document, "targets", (*each, None)) if "targets" in document else None,
        feature_names=names and tuple(names),
        trace=None
        if document["trace"] is None
        else per_discriminant("trace", lambda x: _trace(x, weights.shape[-1])),
        cuts=per_discriminant("cuts", _cuts) if "cuts" in document else None,
        _projection=None
        if document["projection"] is None
        else _projection(document, len(classes), d),
        _reading=reading_from(document["reading"], d) if "reading" in document else None,
        _standard=_standard(document["standard"], d) if "standard" in document else None,
        _run=_run(document["run"], each or (1,), None if method._kernel else d + 1)
        if "run" in document
        else None,
    )


def _standard(parts: dict[str, Any], d: int) -> Standard:
    centre, scale = (_array(parts, name, (d,)) for name in Standard._fields)
    require(np.isfinite(centre + scale).all() and np.all(scale > 0), "standard")
    return Standard(centre, scale)


def _run(parts: dict[str, Any], each: tuple, length: int | None) -> Run:
    shapes = dict.fromkeys(("a", "position", "best", "total"), (*each, length))
    shapes |= dict.fromkeys(("unit", "visits", "J"), each) | {"b": (*each, None)}
    return Run(
        absent=_array(parts, "absent", (None,), int) if len(parts["absent"]) else (),
        **{name: _array(parts, name, (), int) for name in ("rows", "options") if name in parts},
        **{name: _array(parts, name, shape) for name, shape in shapes.items() if name in parts},
    )


def _trace(rows: dict[str, Any], d: int) -> Trace:
    if not len(rows["weights"]):  # the run had ended before
        return Trace(np.zeros((0, d)), np.zeros(0), np.zeros(0), np.zeros(0, int))
    weights = _array(rows, "weights", (None, d))
    steps = weights.shape[:1]
    bias, criterion = _array(rows, "bias", steps), _array(rows, "criterion", steps)
    return Trace(weights, bias, criterion, _array(rows, "errors", steps, int))


def _cuts(parts: dict[str, Any] | None) -> Cuts | None:
    if parts is None:
        return None
    at = _array(parts, "at", (None,))
    return Cuts(at, _array(parts, "accuracy", at.shape))


def _projection(document: dict[str, Any], K: int, d: int) -> Projection:
    parts = document["projection"]
    centre, directions = _array(parts, "centre", (d,)), _array(parts, "directions", (d, None))
    odds_scale = _array(parts, "odds_scale", ())
    require(not np.isnan(odds_scale), "odds_scale")
    moments = _moments(document["moments"], K, d) if "moments" in document else None
    return Projection(centre, directions, odds_scale, moments)


def _moments(parts: dict[str, Any], K: int, d: int) -> Moments:
    shapes = {"counts": (K,), "priors": (K,), "means": (K, d), "products": (K, K), "divisor": ()}
    moments = Moments(
        **{name: _array(parts, name, shape) for name, shape in shapes.items()},
        shrinkage=None if parts["shrinkage"] is None else _array(parts, "shrinkage", ()),
        singular=_array(parts, "singular", (), bool),
    )
    require(np.all(moments.counts > 0) and np.all(moments.priors >= 0), "moments")
    return moments


def _array(document: dict[str, Any], name: str, shape: tuple, dtype: type = float) -> Any:
    """Numbers of this shape, in which None is any length. One number comes back as Python's."""
    values: np.ndarray = np.array(document[name], dtype)
    is_exact = isinstance(document[name], np.ndarray) or plain(values) == document[name]
    require(is_exact and values.ndim == len(shape) and values.size, name)
    require(all(want in (None, got) for want, got in zip(shape, values.shape, strict=True)), name)
    return values if shape else values.item()


def require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"its {name} field is not valid")
