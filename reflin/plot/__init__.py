"""Pictures of data and fitted models. Each function draws on `ax`, or a new one, and returns it."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "plots need matplotlib: pip install matplotlib, "
        'or, from a clone of reflin, pip install ".[plot]"'
    ) from error

from reflin.plot._choices import cuts, validation
from reflin.plot._grids import confusion, weights
from reflin.plot._hulls import hulls
from reflin.plot._samples import boundary, projection
from reflin.plot._steps import criterion, errors

__all__ = [
    "boundary",
    "confusion",
    "criterion",
    "cuts",
    "errors",
    "hulls",
    "projection",
    "validation",
    "weights",
]
