"""Where pickles made by version 1.0 look for these."""

from reflin._core.state import State, Status, Trace

__all__ = ["State", "Status", "Trace"]
