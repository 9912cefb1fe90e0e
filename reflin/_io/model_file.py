"""Models as versioned JSON. Python prints a float in full, so they round-trip exactly."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from reflin._api.inputs import MAX_CLASSES, check_options
from reflin._api.model import Model
from reflin._api.tasks import STRATEGIES, discriminants
from reflin._core.method import Method
from reflin._core.reading import Reading
from reflin._core.state import Cuts, Moments, Projection, Status, Trace
from reflin._io.atomic import write_text
from reflin._io.reading_file import reading_from
from reflin._methods import METHODS, Fisher

FORMAT, VERSION = "reflin-model", 2
MAX_BYTES = 2**30
MAX_SPARE_CONTAINERS = 2**20  # lists and objects, beyond one for each number
# A reader of version 1 refuses an option that it does not know, so these are left out at their
# defaults, and otherwise need version 2.
ADDED_OPTIONS = {
    "dual-perceptron": ("kernel", "degree", "gamma", "coef0", "keep"),
    "least-squares": ("penalise_bias",),
    "least-squares-descent": ("order", "seed"),
    "ho-kashyap": ("targets",),
}
ADDED_FIELDS = ("support_vectors", "coefficients", "cuts", "targets")  # left out if None
LABEL_TYPES = {"str": np.dtype(str), "object": np.dtype(object)} | {
    np.dtype(code).name: np.dtype(code) for code in "?bBhHiIqQefd"
}


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model. An existing file is replaced whole or not at all."""
    labels = model.classes.tolist()
    label_type = "str" if model.classes.dtype.kind in "UT" else model.classes.dtype.name
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if label_type not in LABEL_TYPES or not all(isinstance(x, str | int | float) for x in labels):
        raise ValueError("only labels that are text, numbers or booleans can be saved")
    view = model._projection
    document = {
        "format": FORMAT,
        "version": _version(model),
        "method": model.method.name,
        "options": _options(model.method),
        "classes": labels,
        "label_type": label_type,
        "projection": view and dict(zip(view._fields[:3], view, strict=False)),
    }
    if view and view.moments:
        document["moments"] = view.moments
    if model._reading:
        document["reading"] = dataclasses.asdict(model._reading)
    for field in dataclasses.fields(model):
        if field.name not in document and not field.name.startswith("_"):
            document[field.name] = getattr(model, field.name)
    document = {k: x for k, x in document.items() if x is not None or k not in ADDED_FIELDS}
    lines = [
        f" {json.dumps(name)}: {json.dumps(_plain(value), ensure_ascii=False, allow_nan=False)}"
        for name, value in document.items()
    ]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if len(text) > MAX_BYTES:
        raise ValueError("the model is past the limit of 1 GiB; fit it without a trace")
    write_text(Path(path), text)


def _options(method: Method) -> dict[str, Any]:
    added, fields = ADDED_OPTIONS.get(method.name, ()), dataclasses.fields(method)
    options = {field.name: getattr(method, field.name) for field in fields}
    if any(f.name in added and _plain(options[f.name]) != f.default for f in fields):
        return options
    return {name: value for name, value in options.items() if name not in added}


def _version(model: Model) -> int:
    """The first version whose readers, which skip the keys they do not know, use it rightly."""
    reading = model._reading or Reading()
    is_label_last = reading.label in (None, (reading.width or 0) - 1)
    is_placed = not model.feature_names and (reading.dropped or not is_label_last)
    needs_2 = [is_placed, reading.levels, reading.seconds, reading.first_index is not None]
    added = ADDED_OPTIONS.get(model.method.name, ())
    needs_2 += [model.multiclass == "joint", any(name in added for name in _options(model.method))]
    if isinstance(method := model.method, Fisher):
        needs_2 += [method.threshold == "gaussian", isinstance(method.shrinkage, str)]
    needs_2.append(getattr(model.method, "keep", None) == "pocket")
    return 2 if any(needs_2) else 1


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` wrote, in this version of reflin or an earlier one."""
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"{path} is past the limit of 1 GiB for a model")
    content = Path(path).read_bytes()
    # An empty list takes twenty times its text in memory. Every float has a point or an exponent.
    if sum(map(content.count, b"[{")) - sum(map(content.count, b".e")) > MAX_SPARE_CONTAINERS:
        raise ValueError(f"{path} is not a reflin model: it holds far more lists than numbers")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or not a model: it is not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a reflin model")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(f"{path} has the newer model format {version}; upgrade reflin to open it")
    try:
        _require(version in (1, VERSION), "version")
        return _model(document)
    except KeyError as error:
        raise ValueError(f"{path} is a damaged model: {error} is missing or unknown") from None
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} is a damaged model: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if isinstance(value, Status):
        return value.name.lower()
    if isinstance(value, Trace | Moments | Cuts):
        value = value._asdict()
    if isinstance(value, np.ndarray) and value.dtype.kind in "if" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    # JSON has no word for infinity.
    return str(value) if isinstance(value, float) and not np.isfinite(value) else value


def _model(document: dict[str, Any]) -> Model:
    labels = document["classes"]
    _require(len(labels) <= MAX_CLASSES and not any(isinstance(x, list) for x in labels), "classes")
    _require(
        len(labels) * max(len(str(x)) for x in labels) < 2**26, "classes"
    )  # padded in an array
    classes = np.array(document["classes"], LABEL_TYPES[document["label_type"]])
    _require(_plain(classes) == document["classes"], "classes")
    _require(classes.ndim == 1 and 2 <= len(classes) == len(set(classes.tolist())), "classes")
    two, multiclass = len(classes) == 2, document["multiclass"]
    _require(multiclass in ((None,) if two else STRATEGIES), "multiclass")
    each: tuple = () if two else (discriminants(len(classes), multiclass),)

    method: Any = _method(document["method"], document["options"])
    terms = "coefficients" if method._kernel else "weights"
    weights, bias = _array(document, terms, (*each, None)), _array(document, "bias", each)
    _require(np.isfinite(weights).all() and np.isfinite(bias).all(), f"{terms} or bias")
    discriminant, d = {"weights": None, terms: weights}, weights.shape[-1]
    if method._kernel:
        vectors = _array(document, "support_vectors", (d, None))
        _require(np.isfinite(vectors).all() and method.gamma, "support_vectors or gamma")
        discriminant["support_vectors"], d = vectors, vectors.shape[1]
    names = document["feature_names"]
    if names is not None:
        _require(
            isinstance(names, list) and all(isinstance(x, str) for x in names), "feature_names"
        )
        _require(len(set(names)) == len(names) == d, "feature_names")

    def per_discriminant(name: str, read: Any) -> Any:
        _require(two or len(document[name]) == each[0], name)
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
        _projection=None if document["projection"] is None else _projection(document, d),
        _reading=reading_from(document["reading"], d) if "reading" in document else None,
    )


def _method(name: str, options: dict[str, Any]) -> Method:
    options = {key: tuple(x) if isinstance(x, list) else x for key, x in options.items()}
    if isinstance(options.get("seed"), tuple):
        options["seed"] = np.array(options["seed"], np.uint32)
    method = METHODS[name](**options)
    check_options(method._cast(np.float64))
    return method


def _trace(rows: dict[str, Any], d: int) -> Trace:
    weights = _array(rows, "weights", (None, d))
    steps = weights.shape[:1]
    bias, criterion = _array(rows, "bias", steps), _array(rows, "criterion", steps)
    return Trace(weights, bias, criterion, _array(rows, "errors", steps, int))


def _cuts(parts: dict[str, Any] | None) -> Cuts | None:
    if parts is None:
        return None
    at = _array(parts, "at", (None,))
    return Cuts(at, _array(parts, "accuracy", at.shape))


def _projection(document: dict[str, Any], d: int) -> Projection:
    parts = document["projection"]
    centre, directions = _array(parts, "centre", (d,)), _array(parts, "directions", (d, None))
    odds_scale = _array(parts, "odds_scale", ())
    _require(not np.isnan(odds_scale), "odds_scale")
    K = len(document["classes"])
    moments = _moments(document["moments"], K, d) if "moments" in document else None
    return Projection(centre, directions, odds_scale, moments)


def _moments(parts: dict[str, Any], K: int, d: int) -> Moments:
    shapes = {"counts": (K,), "priors": (K,), "means": (K, d), "products": (K, K), "divisor": ()}
    moments = Moments(
        **{name: _array(parts, name, shape) for name, shape in shapes.items()},
        shrinkage=None if parts["shrinkage"] is None else _array(parts, "shrinkage", ()),
        singular=_array(parts, "singular", (), bool),
    )
    _require(np.all(moments.counts > 0) and np.all(moments.priors >= 0), "moments")
    return moments


def _array(document: dict[str, Any], name: str, shape: tuple, dtype: type = float) -> Any:
    """Numbers of this shape, in which None is any length. One number comes back as Python's."""
    values: np.ndarray = np.array(document[name], dtype)
    _require(_plain(values) == document[name] and values.ndim == len(shape) and values.size, name)
    _require(all(want in (None, got) for want, got in zip(shape, values.shape, strict=True)), name)
    return values if shape else values.item()


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"its {name} field is not valid")
