"""A model as plain data: what its file holds, and its pickle."""

import dataclasses
from functools import partial
from typing import Any

import jax
import numpy as np

from reflin._api.inputs import MULTICLASS
from reflin._api.model import Model, Run
from reflin._api.standard import Standard
from reflin._api.tasks import discriminants
from reflin._core.reading import Reading
from reflin._core.state import Cuts, Moments, Projection, Status, Trace

FORMAT, VERSION = "reflin-model", 3
# Fields that are written as null if a model lacks them. The others are then left out.
NULLABLE = {"multiclass", "weights", "rank", "condition", "counts", "feature_names", "trace"}
NULLABLE |= {"projection", "shrinkage"}
# A letter for each axis of each array: k discriminants, K classes, d features, w terms of a score
# (the features, or a kernel's support vectors), and any other for a length that they only share.
SHAPES: dict[type, dict[str, str]] = {
    Model: {"bias": "k", "steps": "k", "updates": "k", "rank": "k", "condition": "k"}
    | {"counts": "kn", "targets": "kn"},
    Standard: {"centre": "d", "scale": "d"},
    Cuts: {"at": "n", "accuracy": "n"},
    Trace: {"weights": "nw", "bias": "n", "criterion": "n", "errors": "n"},
    Projection: {"centre": "d", "directions": "dn", "odds_scale": ""},
    Moments: {"counts": "K", "priors": "K", "means": "Kd", "products": "KK", "divisor": ""}
    | {"shrinkage": "", "singular": ""},
    Run: {"rows": "", "options": "", "absent": "m", "b": "rn", "unit": "r", "visits": "r", "J": "r"}
    | dict.fromkeys(("a", "position", "best", "total"), "ra"),
}
WHOLE = {"steps", "updates", "rank", "errors", "rows", "options", "absent"}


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
    given = {name: x for name, x in document.items() if x is not None or name in NULLABLE}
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
    two, multiclass, kernel = len(classes) == 2, document["multiclass"], method._kernel
    require(multiclass in ((None,) if two else MULTICLASS), "multiclass")
    count = discriminants(len(classes), multiclass)
    sizes = {"K": len(classes), "r": count} | ({} if two else {"k": count})
    shapes = {"coefficients": "kw", "support_vectors": "wd"} if kernel else {"weights": "kd"}
    fields = _arrays(document, shapes | SHAPES[Model], sizes, WHOLE | {"counts"})
    for name in (*shapes, "bias"):
        require(np.isfinite(fields[name]).all(), name)
    require(not kernel or method.gamma, "options")
    for name in ("rank", "condition", "counts"):
        require(name in fields, name)
    d = sizes["d"]
    sizes = {x: sizes[x] for x in "Krdw" if x in sizes} | ({} if kernel else {"w": d, "a": d + 1})

    def record(kind: Any, parts: Any) -> Any:
        if kind is Trace and not len(parts["weights"]):  # the run had ended before
            return Trace(np.zeros((0, sizes["w"])), np.zeros(0), np.zeros(0), np.zeros(0, int))
        return None if parts is None else kind(**_arrays(parts, SHAPES[kind], dict(sizes), WHOLE))

    def each(name: str, read: Any) -> Any:
        require(two or len(document[name]) == count, name)
        return read(document[name]) if two else tuple(map(read, document[name]))

    for name in ("standard", "run", "moments"):
        require(document.get(name, ()) is not None, name)
    require("absent" in document.get("run", ["absent"]), "run")
    standard, run = record(Standard, document.get("standard")), record(Run, document.get("run"))
    view = record(Projection, document["projection"])
    moments = record(Moments, document.get("moments"))
    require(not standard or (np.isfinite(standard).all() and standard.scale.min() > 0), "standard")
    require(not view or not np.isnan(view.odds_scale), "odds_scale")
    require(not moments or (moments.counts.min() > 0 and moments.priors.min() >= 0), "moments")
    names = document["feature_names"]
    require(names is None or _are_names(names, d), "feature_names")
    return Model(
        method=method,
        classes=classes,
        multiclass=multiclass,
        **{"weights": None} | fields,
        status=each("status", lambda name: Status[name.upper()]),
        feature_names=names and tuple(names),
        trace=None if document["trace"] is None else each("trace", partial(record, Trace)),
        cuts=each("cuts", partial(record, Cuts)) if "cuts" in document else None,
        _projection=view and view._replace(moments=moments),
        _reading=_reading(document["reading"], d) if "reading" in document else None,
        _standard=standard,
        _run=run,
    )


def _arrays(parts: Any, shapes: dict[str, str], sizes: dict[str, int], whole: set[str]) -> dict:
    """Those that are there, checked against `sizes`, which gains the lengths that they show."""
    found: dict[str, Any] = {}
    for name, axes in ((name, axes) for name, axes in shapes.items() if name in parts):
        given, axes = parts[name], axes if "k" in sizes else axes.removeprefix("k")
        if (given is None and name in NULLABLE) or (name == "absent" and not len(given)):
            found[name] = None if given is None else ()
            continue
        values = np.array(given, int if name in whole else bool if name == "singular" else float)
        require(isinstance(given, np.ndarray) or plain(values) == given, name)
        require(values.size and values.ndim == len(axes), name)
        require(values.shape == tuple(map(sizes.setdefault, axes, values.shape)), name)
        found[name] = values if axes else values.item()
    return found


def _reading(parts: dict[str, Any], features: int) -> Reading:
    """Old files lack the newer fields."""
    fields: dict[str, Any] = {name: tuple(x) if type(x) is list else x for name, x in parts.items()}
    fields["levels"] = {int(place): tuple(x) for place, x in parts["levels"].items()}
    reading = Reading(**fields)
    count, width = reading.column_count(features), reading.width
    aside = [*reading.dropped, *([] if reading.label is None else [reading.label])]
    used = [*reading.levels, *(() if isinstance(reading.seconds, bool) else reading.seconds)]
    conditions = [
        all(type(x) is int and 0 <= x < count for x in used),
        all(type(x) is int and 0 <= x < (width or 0) for x in aside),
        width in (None, count + len(set(aside))) and reading.first_index in (None, 0, 1),
        reading.names is None or _are_names(parts["names"], count),
        all(x and _are_names(x, len(x)) for x in parts["levels"].values()),
        isinstance(reading.label_name, str | None),
    ]
    require(all(conditions), "reading")
    return reading


def _are_names(values: Any, count: int) -> bool:
    is_text = isinstance(values, list) and all(isinstance(x, str) for x in values)
    return is_text and len(set(values)) == len(values) == count


def require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"its {name} field is not valid")
