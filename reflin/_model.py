"""Where pickles made by version 1.0 look for these."""

from reflin._api.model import Model
from reflin._core.state import Projection

__all__ = ["Model", "Projection"]
