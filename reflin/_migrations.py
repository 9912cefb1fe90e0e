"""All that opens what earlier releases stored: models 1 and 2, and pickles of 1.0 and 1.1."""

import functools
import importlib
import sys
import types
from typing import Any

ANY_ROWS = -1  # in place of a digest: these releases took as many rows for the same rows

# Where those pickles look for each class. A name that has gone was a tuple of a method's own.
OLD_NAMES = {
    "reflin._model": ("Model", "Projection"),
    "reflin._state": ("State", "Status", "Trace"),
    "reflin._api.model": ("Model",),
    "reflin._core.reading": ("Reading",),
    "reflin._core.scatter": ("Means",),
    "reflin._core.state": ("Cuts", "FreeBias", "Moments", "Projection", "State", "Status", "Trace"),
    "reflin._designs.gram": ("Expansion",),
    "reflin._linalg.summary": ("Summary",),
    "reflin._methods.descent": ("Descent",),
    "reflin._methods.fisher": ("_Default",),
    "reflin._methods.ho_kashyap": ("Targets",),
    "reflin._methods.least_squares": ("LeastSquaresDescent",),
    "reflin._methods.path": ("Path",),
    "reflin._methods.perceptron": ("BatchPerceptron", "VariableStepPerceptron"),
}
HOMES = ("reflin._api", "reflin._core.state", "reflin._core.reading", "reflin._methods.fisher")
RENAMED = {"_Default": "Unchosen"}


class _Fields(tuple):
    def __new__(cls, *fields: Any) -> "_Fields":
        return super().__new__(cls, fields)


def answer_to_old_names(*modules: str) -> None:
    """A module that is not loaded by now has gone, and gets a stand-in."""
    for name in modules:
        module = sys.modules.setdefault(name, types.ModuleType(name))
        vars(module)["__getattr__"] = functools.partial(_old_class, name)


def _old_class(module: str, name: str) -> type:
    if name not in OLD_NAMES[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    name, homes = RENAMED.get(name, name), map(importlib.import_module, HOMES)
    return next((vars(home)[name] for home in homes if name in vars(home)), _Fields)


def options(method: str, old: dict[str, Any]) -> dict[str, Any]:
    """A ridge took in the bias, unless told not to."""
    if method == "least-squares" and old.get("penalise_bias", True):
        return old | {"penalise_bias": None if old.get("ridge") is None else True}
    return old


def model_file(document: dict[str, Any]) -> dict[str, Any]:
    """Version 2 only added keys to version 1."""
    if document["version"] >= 3:
        return document
    return document | {"options": options(document["method"], document["options"])}


def pickled_estimator(old: dict[str, Any]) -> dict[str, Any]:
    """It transforms as it did, since a later step of its pipeline may have learned from that."""
    new: dict[str, Any] = {
        "bias": True,
        "class_weight": None,
        "n_components": None,
        "standardise": False,
    }
    new |= {"_lists_class_weight": getattr(old["method"], "_direct", True)} | old
    reading, summary = new.pop("_reading", None), old.get("_summary")
    view = getattr(old.get("model_"), "_projection", None)
    if summary is not None:
        total = float(summary[0][0].sum())
        new |= {
            "_summary": (*summary[0], *summary[1:]),
            "_tally": (round(total), total, total, True),
        }
    return new | {"_columns": (None, None, reading is not None), "_view": view and tuple(view[:2])}


def pickled_model(old: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """Its fields, and those of its `Run`, from the last states and their padding."""
    import numpy as np

    fields = {name: x for name, x in old.items() if name not in ("_states", "_digest")}
    method, states = old["method"], old.get("_states")
    if not states or method._direct:
        return fields, None
    carried = [vars(state)["_carried"] for state in states]
    run: dict[str, Any] = {"absent": ()}
    if method._kernel:
        run |= {"rows": old["_digest"], "a": np.stack([state.a for state in states])}
    elif old["counts"] is not None or method.name == "ho-kashyap":
        run |= {"rows": ANY_ROWS}
    if method.name == "ho-kashyap" and old["multiclass"] != "ovo" and all(carried):
        run |= {"b": np.stack([own[0] for own in carried])}
    if type(carried[0]).__name__ != "Path":
        return fields, run

    def vector(k: int, padded: Any) -> Any:
        if old["multiclass"] == "joint":
            return padded.reshape(len(states), -1)[k]
        if not method._kernel:
            return np.append(padded[: len(states[k].a) - 1], padded[-1])
        whole = np.zeros_like(states[k].a)  # a pair's vectors held only its own rows
        whole[np.flatnonzero(states[k].counts)] = padded[carried[k].position != 0]
        return whole

    kept = {"average": ("total", "visits"), "last": ()}.get(method.keep, ("best",))
    for name in ("position", "unit", *kept):
        values = [np.asarray(getattr(path, name), float) for path in carried]
        run |= {name: np.stack([vector(k, x) if x.ndim else x for k, x in enumerate(values)])}
    return fields, run
