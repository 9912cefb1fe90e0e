"""The inputs of a check.

People keep files of answers, so an id that has been released keeps its numbers for ever. The
released inputs that are the same at every dimension are data, in `released.json.gz`. A new input is
marked `recent`, and an old file may lack it.
"""

import gzip
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from .._case import Case, case


@cache
def _stored() -> dict[str, list[dict[str, Any]]]:
    return json.loads(gzip.decompress(files(__package__).joinpath("released.json.gz").read_bytes()))


def released(group: str) -> list[Case]:
    found: dict[str, Case] = {}
    for x in _stored()[group]:
        more = {"fresh": x["fresh"], "original": found.get(x.get("original", ""))}
        found[x["id"]] = case(x["id"], x["role"], x["X"], x["t"], **more)
    return list(found.values())


def padded(narrow: Case, dimension: int) -> Case:
    return replace(narrow, X=np.pad(narrow.X, [(0, 0), (0, dimension - narrow.X.shape[1])]))


def fitted(
    cases: list[Case], dimension: int | None, widen: Callable[[Case, int], Case] = padded
) -> list[Case]:
    """Those that have no more features than a fixed dimension, made as wide as it."""
    found: dict[Case | None, Case] = {}
    for x in cases:
        if dimension and x.X.shape[1] <= dimension:
            found[x] = replace(widen(x, dimension), original=found.get(x.original))
    return list(found.values()) if dimension else cases
