"""Which top-level statements of a program a call depends on, in any language."""

from collections.abc import Sequence, Set
from typing import NamedTuple

ANYTHING = "*"  # written by a statement that may matter to any call, such as `library(MASS)`
ARGUMENTS = "(arguments)"  # changed by a function that alters what it is given


class Statement(NamedTuple):
    line: int  # on which it starts, counted from 0
    text: str
    writes: Set[str]  # the names that it binds or alters
    reads: Set[str]
    calls: Set[str] = frozenset()  # as it runs, and so none for a definition
    defines: bool = False
    changes: Set[str] = frozenset()  # what a definition writes when it is called


def with_effects(statements: Sequence[Statement]) -> list[Statement]:
    """A statement also writes whatever the functions that it calls do."""
    definitions, found = [statement for statement in statements if statement.defines], []
    functions = {name for statement in definitions for name in statement.writes}
    for statement in statements:
        changes = {name for s in _closure(definitions, statement.calls) for name in s.changes}
        if ARGUMENTS in changes:
            changes |= statement.reads - statement.calls - functions
        found.append(statement._replace(writes=statement.writes | changes - {ARGUMENTS}))
    return found


def needed(statements: Sequence[Statement], wanted: Set[str], entries: Set[str]) -> list[Statement]:
    """All that can affect the wanted names, less the demonstration: whatever calls one of the
    `entries`, directly or not, or uses the outcome."""
    definitions = [statement for statement in statements if statement.defines]
    shown, kept = set[str](), []
    for statement in statements:
        called = {name for s in _closure(definitions, statement.calls) for name in s.writes}
        if (called | statement.calls) & entries or (
            statement.reads & shown and not statement.defines
        ):
            shown |= statement.writes - entries
        else:
            shown -= statement.writes
            kept.append(statement)
    return _closure(kept, wanted | {ANYTHING})


def _closure(statements: Sequence[Statement], names: Set[str]) -> list[Statement]:
    found = [statement for statement in statements if statement.writes & names]
    more = {name for statement in found for name in statement.reads}
    return found if more <= names else _closure(statements, names | more)
