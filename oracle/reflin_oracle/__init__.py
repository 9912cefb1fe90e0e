"""Exact arithmetic: what is true, and who agrees with it."""

import importlib
from typing import Any

# Each public name and its module, which is imported when the name is first used.
_HOMES = {
    "Certificate": "proofs._certificate",
    "separability": "proofs._separability",
    "verify": "proofs._certificate",
    "check": "checker._check",
    "check_result": "checker._result",
    "as_tests": "checker._pytest",
    "check_gradient": "gradient_checker._check",
}
_MODULES = ("gradients", "proofs", "textbook")

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
