"""Which top-level statements of a program a call depends on, in any language."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import NamedTuple

ANYTHING = "*"  # written by a statement that may matter to any call, such as `library(MASS)`
ARGUMENTS = "(arguments)"  # changed by a function that alters what it is given


class Statement(NamedTuple):
    writes: Set[str]  # the names that it binds or alters
    reads: Set[str]
    calls: Set[str] = frozenset()  # as it runs, and so none for a definition
    defines: bool = False
    changes: Set[str] = frozenset()  # what a definition writes when it is called


def with_effects(statements: Sequence[Statement]) -> list[Statement]:
    """A statement also writes whatever the functions that it calls do."""
    definitions = [statement for statement in statements if statement.defines]
    functions = {name for statement in definitions for name in statement.writes}

    def completed(statement: Statement) -> Statement:
        changes = {name for k in _closure(definitions, statement.calls) for name in changed(k)}
        if ARGUMENTS in changes:
            changes |= statement.reads - statement.calls - functions
        return statement._replace(writes=statement.writes | changes - {ARGUMENTS})

    def changed(k: int) -> Set[str]:
        return definitions[k].changes

    return [completed(statement) for statement in statements]


def needed(statements: Sequence[Statement], wanted: Set[str], entries: Set[str]) -> list[int]:
    """All that can affect the wanted names, less the demonstration: whatever calls one of the
    `entries`, directly or not, or uses the outcome."""
    definitions = [statement for statement in statements if statement.defines]
    shown: set[str] = set()
    kept = []
    for statement in statements:
        reached = _closure(definitions, statement.calls)
        called = statement.calls | {name for k in reached for name in definitions[k].writes}
        if not statement.defines and (called & entries or statement.reads & shown):
            shown |= statement.writes - entries
            statement = Statement(frozenset(), frozenset())
        else:
            shown -= statement.writes
        kept.append(statement)
    return _closure(kept, wanted | {ANYTHING})


def _closure(statements: Sequence[Statement], names: Set[str]) -> list[int]:
    found: list[int] = []
    while True:
        more = [k for k, statement in enumerate(statements) if statement.writes & names]
        if len(more) == len(found):
            return found
        found = more
        names = names | {name for k in found for name in statements[k].reads}
