"""For a closed form: which of the target's variables are right, and the first that is not.

Values are matched with the twin's named intermediates up to a factor, since a version may scale
them. The fault is at the first line that makes a value which is not right out of values which are.
"""

import ast
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ._answers import Answer
from ._case import Case
from ._evidence import Evidence
from ._spec import Fault
from ._watched import Change, Place, Watched, spelled, variable

WHOLE_RUN = {"lines": 20_000, "latest": True}  # for the watcher
NEAR = 1e-3  # the relative difference at which two values are still one
# What these return is right if what they are given is, though no textbook names it.
FACTORISATIONS = {"svd", "qr", "eig", "eigh", "cholesky", "lu", "lu_factor", "cho_factor"}


class Working(NamedTuple):
    """The method solves matrix·result = side, where the matrix may have a ridge."""

    named: dict[str, np.ndarray]
    unnamed: list[np.ndarray]  # such as the data itself, whose rows and columns are right too
    matrices: list[np.ndarray]  # under each convention
    sides: list[np.ndarray]
    names: tuple[str, str]  # of the matrix and of the result


def _units(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-300)


def is_multiple(value: np.ndarray, right: np.ndarray) -> bool:
    if value.shape != right.shape:
        return False
    return bool(abs(_units(value.ravel()) @ _units(right.ravel())) > 1 - NEAR**2)


def _is_made_of(table: np.ndarray, arrays: list[np.ndarray]) -> bool:
    """Whether each row of it, or each column, is a row or a column of one of these."""
    known = [x for array in map(np.atleast_2d, arrays) for x in (array, array.T)]
    for rows in (np.atleast_2d(table), np.atleast_2d(table).T)[: table.ndim]:
        width = rows.shape[1]
        lines = [np.ones(width), np.eye(width), *(x for x in known if x.shape[1] == width)]
        likeness = np.abs(_units(rows) @ _units(np.vstack(lines)).T).max(axis=1)
        if ((likeness > 1 - NEAR**2) | ~rows.any(axis=1)).all():
            return True
    return False


def _has_a_ridge(M: np.ndarray, right: np.ndarray) -> bool:
    """Whether M is a multiple of that matrix, with one ridge or none on each diagonal entry."""
    if M.shape != right.shape or not np.isfinite(M).all():
        return False
    off, slack = ~np.eye(len(M), dtype=bool), NEAR * np.abs(M).max() / 10
    rest = M - (factor := M[off] @ right[off] / (right[off] @ right[off])) * right
    ridge = np.diag(rest)
    is_even = np.ptp(ridge[1:-1]) <= slack and ridge.min() >= -slack
    return bool(factor > 0 and is_even and np.abs(rest[off]).max() <= slack)


def _sorted(case: Case, watched: Watched, working: Working) -> Iterator[tuple[Change, str | None]]:
    """Each value that can be judged, with its name: "" if it has none, and None if it is wrong."""
    d, (matrix, result) = case.X.shape[1], working.names
    rights = list(working.named.items())
    known = [*working.unnamed, *(x for _, x in rights if x.ndim == 1)]
    others = [*known, np.eye(d), np.eye(d + 1)]
    for change in watched.changes:
        value = np.squeeze(change.value)
        if not change.place or value.ndim == 0 or not {d, d + 1} & set(value.shape):
            continue
        if any(_has_a_ridge(value, x) for x in working.matrices):
            inverse = np.linalg.pinv(value)
            rights[:0] = [(matrix, value), (f"the inverse of {matrix}", inverse)]
            rights[:0] = [(result, inverse @ x) for x in working.sides if len(x) == len(value)]
            others += [x @ inverse for x in known if x.shape[-1] == len(value)]
        parts, every = value if value.ndim > 2 else [value], [*rights, *(("", x) for x in others)]
        names = [
            next((k for k, x in every if is_multiple(y, x) or is_multiple(y.T, x)), None)
            for y in parts
        ]
        is_square = value.ndim > 1 and value.shape[-1] == value.shape[-2]
        is_plain = not value.any() or bool(watched.words(change.place) & FACTORISATIONS)
        vectors = [x for _, x in every if x.ndim == 1] + [x[:-1] for k, x in rights if k == result]
        is_plain = is_plain or (
            not is_square and all(_is_made_of(x, known + vectors) for x in parts)
        )
        yield change, names[0] if None not in names else "" if is_plain else None


def _suspects(watched: Watched, values: list[tuple[Change, str | None]]) -> Iterator[Change]:
    """Wrong values that are used, unless a right value with a name is made from them."""
    for k, (change, name) in enumerate(values):
        own = variable(change.name)
        later = (c.place for c, found in values[k + 1 :] if found and c.place)
        if name is None and not any(own in watched.words(place) for place in later):
            lines = set(watched.path[change.clock :])
            if change.name.startswith(".") or any(own in watched.words(x) for x in lines):
                yield change


def blame(evidence: Evidence, case: Case, working: Working, is_the_bias: bool) -> Fault | None:
    """`is_the_bias` if that is known to be wrong, whatever the direction is."""
    if case.X.shape[1] < 3:  # where values are multiples by chance
        return None
    answer = evidence.watch(case, **WHOLE_RUN)
    if not (watched := answer.watched) or not watched.is_whole:
        return None
    values = list(_sorted(case, watched, working))
    results = [x.value.ravel() for x, name in values if name in ("w", working.names[1])]
    culprit = next(_suspects(watched, values), None)
    before = takewhile(lambda pair: pair[0] is not culprit, values)
    right = {name: f"{spelled(change.name)} is {name}" for change, name in before if name}
    words = f"Up to a factor, {', '.join(right.values())}. " * bool(right)
    if culprit and culprit.place:
        words += f"This line makes {spelled(culprit.name)}, which no step of the method gives."
        return Fault(words, culprit.place, watched.source(culprit.place))
    if answer.a is None:
        return None
    is_kept = any(is_multiple(x, y) for x in results for y in _layouts(answer.a))
    if is_kept and not is_the_bias:
        return None
    words += f"This line gives the {'bias' if is_kept else 'answer'}, which is wrong."
    return made_by(answer, words, is_kept)


def _layouts(a: np.ndarray) -> tuple[np.ndarray, ...]:
    return a[:-1], a, np.roll(a, 1)


def made_by(
    answer: Answer, words: str, is_the_bias: bool, right: Sequence[str] = ()
) -> Fault | None:
    """The last line to work the answer's w or bias out of the `right` variables; or else the line
    that returns it."""
    a, watched = answer.a, answer.watched
    if a is None or not (watched and watched.is_whole):
        return None
    made: list[Place | None] = []
    factor = 1.0  # by which the weights are scaled on their way out
    for change in sorted(watched.changes, key=lambda change: (change.value.size < 2, change.clock)):
        value, is_other = change.value.ravel(), change.place and change.name not in right
        for x in _layouts(a):
            if is_multiple(value, x) or (value.shape == x.shape and not (value.any() or x.any())):
                factor = float(np.linalg.norm(value) / (np.linalg.norm(x) or 1)) or 1.0
                computes = is_other and change.place and watched.computes(change.place)
                made += [change.place] * bool(computes and (not is_the_bias or len(x) == len(a)))
        if is_the_bias and is_other and value.size == 1:
            made += [change.place] * bool(np.isclose(abs(value[0]), factor * abs(a[-1]), NEAR))
    place = made[-1] if made else watched.last(ast.Return)
    return Fault(words, place, watched.source(place)) if place else None
