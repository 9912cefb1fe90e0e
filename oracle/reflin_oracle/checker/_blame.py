"""For a closed form: which of the target's variables are right, and the first that is not.

Values are matched with the twin's named intermediates up to a factor, since a version may scale
them. The fault is at the first line that makes a value which is not right out of values which are.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ._case import Case
from ._evidence import Evidence
from ._spec import Fault
from ._watched import Change, Watched, variable

LINES = 6000
NEAR = 1e-3  # the relative difference at which two values are still one
# What these return is right if what they are given is, though no textbook names it.
FACTORISATIONS = {"svd", "qr", "eig", "eigh", "cholesky", "lu", "lu_factor", "cho_factor"}


class Working(NamedTuple):
    named: dict[str, np.ndarray]
    unnamed: list[np.ndarray]  # such as the data itself, whose rows and columns are right too
    # For a matrix that is right under some convention: it and what follows from it, by name.
    follows: Callable[[np.ndarray], list[tuple[str, np.ndarray]]]
    result: str  # the name of the vector that the answer holds


def _units(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-300)


def is_multiple(value: np.ndarray, right: np.ndarray) -> bool:
    return (
        value.shape == right.shape
        and abs(_units(value.ravel()) @ _units(right.ravel())) > 1 - NEAR**2
    )


def _lines_of(arrays: Iterable[np.ndarray], length: int) -> np.ndarray:
    tables = (table for array in arrays for table in (np.atleast_2d(array), np.atleast_2d(array).T))
    rows = [table for table in tables if table.shape[1] == length]
    return _units(np.vstack([np.ones(length), np.eye(length), *rows]))


def _is_made_of(value: np.ndarray, arrays: list[np.ndarray]) -> bool:
    """Whether each row of it, or each column, is a row or a column of one of these."""
    for table in (np.atleast_2d(value), np.atleast_2d(value).T)[: value.ndim]:
        likeness = np.abs(_units(table) @ _lines_of(arrays, table.shape[1]).T).max(axis=1)
        if ((likeness > 1 - NEAR**2) | ~table.any(axis=1)).all():
            return True
    return False


def _sorted(case: Case, watched: Watched, working: Working) -> Iterator[tuple[Change, str | None]]:
    """Each value that can be judged, with its name: "" if it has none, and None if it is wrong."""
    d = case.X.shape[1]
    rights = list(working.named.items())
    for change in watched.changes:
        value = np.squeeze(change.value)
        if not change.place or value.ndim == 0 or not {d, d + 1} & set(value.shape):
            continue
        if value.ndim == 2 and len(value) == len(value.T) and np.isfinite(value).all():
            rights += working.follows(value)
        name = next(
            (k for k, x in rights if is_multiple(value, x) or is_multiple(value.T, x)), None
        )
        if name is None and (
            all(
                _is_made_of(x, [*(x for _, x in rights if x.ndim <= value.ndim), *working.unnamed])
                for x in (value if value.ndim > 2 else [value])
            )
            or watched.words(change.place) & FACTORISATIONS
        ):
            name = ""
        yield change, name


def blame(
    evidence: Evidence,
    case: Case,
    working: Working,
    is_the_bias: bool = False,
    first_only: bool = False,
) -> Fault | None:
    """`is_the_bias` if the direction is right; `first_only` if a loop follows the working."""
    if not evidence.watch or case.X.shape[1] < 2:  # every number is a multiple of any other
        return None
    answer = evidence.watch(
        case, lines=LINES, latest=not first_only, changes=30 if first_only else LINES
    )
    if not (watched := answer.watched) or not (
        first_only or (watched.is_whole and answer.a is not None)
    ):
        return None
    values = list(_sorted(case, watched, working))
    suspects = _suspects(watched, values)
    culprit = next(
        (c for c in suspects if not is_the_bias or case.Y.shape[1] in c.value.shape), None
    )
    right = {
        name: f"`{variable(change.name)}` is {name}"
        for change, name in takewhile(lambda pair: pair[0] is not culprit, values)
        if name
    }
    words = f"Up to a factor, {', '.join(right.values())}. " if right else ""
    if culprit:
        place = culprit.place
        words += f"This line makes `{variable(culprit.name)}`, which no step of the method gives."
    elif (
        answer.a is not None
        and not first_only
        and (is_the_bias or _is_lost(values, answer.a, working.result))
    ):
        made = (c for c in watched.changes if c.value.size == 1 and c.place and answer.a[-1])
        bias = next((c for c in made if np.isclose(abs(c.value.item()), abs(answer.a[-1]))), None)
        place = bias.place if bias and is_the_bias else watched.last(ast.Return)
        words += f"This line gives the {'bias' if is_the_bias else 'answer'}, which is wrong."
    else:
        return None
    return Fault(words, place, watched.source(place)) if place else None


def _is_lost(values: list[tuple[Change, str | None]], a: np.ndarray, result: str) -> bool:
    """Whether a variable holds the right result, which is not what comes back."""
    held = [change.value.ravel() for change, name in values if name == result]
    return bool(held) and not any(
        is_multiple(x, y[: len(x)]) for x in held for y in (a, np.roll(a, 1))
    )


def _suspects(watched: Watched, values: list[tuple[Change, str | None]]) -> Iterator[Change]:
    """Wrong values that are used, unless a right value with a name is made from them."""
    for k, (change, name) in enumerate(values):
        own = variable(change.name)
        later = [(c.place, found) for c, found in values[k + 1 :] if c.place]
        cleared = any(found and own in watched.words(place) for place, found in later)
        used = any(own in watched.words(place) for place in set(watched.path[change.clock :]))
        if name is None and not cleared and (used or change.name.startswith(".")):
            yield change
