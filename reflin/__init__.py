"""The classic linear discriminants in pure JAX.

`fit` and `predict` take ordinary arrays and labels. `solve`, `init` and `step` are the same methods
as pure functions, for use under `jit`, `vmap` and `grad`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from reflin import _migrations

if TYPE_CHECKING:
    from reflin._api import *  # noqa: F403
    from reflin._io.model.file import load, save

_migrations.answer_to_old_names("reflin._model")  # which loads the rest

_MODULES = ("criteria", "datasets", "plot", "sklearn")

__all__ = [  # noqa: F405
    "BatchPerceptron",
    "ConditioningWarning",
    "DualPerceptron",
    "Fisher",
    "HoKashyap",
    "LeastSquares",
    "LeastSquaresDescent",
    "Model",
    "Perceptron",
    "State",
    "Status",
    "Trace",
    "VariableStepPerceptron",
    "cross_validate",
    "decision_function",
    "fit",
    "fit_stream",
    "init",
    "load",
    "posterior",
    "predict",
    "project",
    "save",
    "shard",
    "signed_distance",
    "solve",
    "step",
    "summary",
    "update",
]


def __getattr__(name: str) -> Any:
    # Names load on first use, so that the commands that need no JAX start without it.
    if name in _MODULES:
        return importlib.import_module(f"reflin.{name}")
    if name in __all__:
        home = "reflin._io.model.file" if name in ("load", "save") else "reflin._api"
        return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module 'reflin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
