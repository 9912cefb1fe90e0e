"""What the watcher saw of one call, and what the source says about its lines."""

import ast
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

LOOPS = (ast.For, ast.While)
AMPLE_TURNS = 10  # a loop that makes so many passes is not why a run falls short


class Place(NamedTuple):
    file: str  # for a notebook, "work.ipynb, cell 3"
    line: int


class Change(NamedTuple):
    clock: int  # how many lines had begun
    place: Place | None  # None for a value that came from outside, such as an argument
    name: str
    value: np.ndarray


def variable(name: str) -> str:
    """As the user wrote it, without the watcher's mark of its scope."""
    return name.rpartition(":")[2].lstrip(".")


def spelled(name: str) -> str:
    key = name[1:].rpartition(":")[0]
    return f"`{variable(name)}[{key}]`" if name[0] == "[" else f"`{variable(name)}`"


@lru_cache(64)
def _parsed(source: str) -> list[ast.stmt]:
    with suppress(SyntaxError, ValueError):
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    return []


def _names(trees: Iterable[ast.AST], context: type = ast.expr_context) -> set[str]:
    nodes = [x for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Name | ast.Attribute)]
    used = (x for x in nodes if isinstance(x.ctx, context))
    return {x.id if isinstance(x, ast.Name) else x.attr for x in used}


class Watched:
    def __init__(self, record: dict[str, Any]) -> None:
        self._record = record
        self._places = [Place(*place) for place in record["places"]]
        self.path = [self._places[k] for k in record["path"]]
        self.is_whole: bool = not record["cut"]
        self.stopped: bool = record["stopped"]
        self.final = {name: np.array(value) for name, value in record["final"].items()}

    @cached_property
    def changes(self) -> list[Change]:
        return [
            Change(clock, None if k is None else self._places[k], name, np.array(value, float))
            for clock, k, name, value in self._record["changes"]
        ]

    @cached_property
    def lives(self) -> dict[str, list[Change]]:
        """Each variable's changes, since the last time that the line which made it ran."""
        found: dict[str, list[Change]] = {}
        for change in self.changes:
            life = found.setdefault(change.name, [])
            if life and change.place and change.place == life[0].place:
                life.clear()
            life.append(change)
        return found

    def source(self, place: Place) -> str:
        lines = self._record["sources"].get(place.file, "").splitlines()
        return lines[place.line - 1].strip() if 0 < place.line <= len(lines) else ""

    def statements(self, place: Place) -> list[ast.stmt]:
        """Those that hold this line, the outermost first."""
        nodes = _parsed(self._record["sources"].get(place.file, ""))
        return [node for node in nodes if node.lineno <= place.line <= (node.end_lineno or 0)]

    def words(self, place: Place) -> set[str]:
        """The names of the variables, attributes and functions that its statement reads."""
        return _names(self.statements(place)[-1:], ast.Load)

    def computes(self, place: Place) -> bool:
        """Whether its statement does more than pass values on."""
        simple = (x for x in self.statements(place)[-1:] if not hasattr(x, "body"))
        nodes = (node for statement in simple for node in ast.walk(statement))
        return any(isinstance(node, ast.Call | ast.BinOp) for node in nodes)

    def accumulator(self, name: str) -> Place | None:
        """The first line in a loop that makes this variable of itself, whether it ran or not."""
        own, made = variable(name), self.lives[name][0].place if name in self.lives else None
        if not made:
            return None
        holders = [
            x for x in self.statements(made) if isinstance(x, ast.FunctionDef | ast.ClassDef)
        ]
        is_local = name[0] not in ":.["
        scope = holders[-1 if is_local else 0 :][:1] or _parsed(self._record["sources"][made.file])
        loops = (x for node in scope for x in ast.walk(node) if isinstance(x, LOOPS))
        lines = (
            x.lineno
            for x in {node for loop in loops for node in ast.walk(loop)}
            if (isinstance(x, ast.AugAssign) and own in _names([x.target]))
            or (isinstance(x, ast.Assign) and own in _names(x.targets) & _names([x.value]))
        )
        return min((Place(made.file, k) for k in lines if k > made.line), default=None)

    def _around(self, place: Place) -> list[tuple[str, ast.stmt]]:
        """The statements that hold this line, each with its file and the outermost first. A helper
        that lacks the loop over the passes is read as if it stood where it is called."""
        own = [(place.file, x) for x in self.statements(place)]
        names = [x.name for _, x in own if isinstance(x, ast.FunctionDef)]
        if sum(isinstance(x, LOOPS) for _, x in own) > 1 or not names or place not in self.path:
            return own
        before = reversed(self.path[: self.path.index(place)])
        caller = next((line for line in before if names[-1] in self.words(line)), None)
        return self._around(caller) + own if caller else own

    def test_of(self, place: Place) -> Place | None:
        """The `if` that decides whether this line runs, in the turn of the loop that holds it."""
        for file, node in reversed(self._around(place)):
            if isinstance(node, ast.If):
                return Place(file, node.lineno)
            if isinstance(node, ast.While):
                break
        return None

    def last(self, *kinds: type, since: int = 0) -> Place | None:
        """The last line to run that is a statement of such a kind."""
        is_one = {
            p: isinstance(next(reversed(self.statements(p)), None), kinds) for p in self._places
        }
        return next((place for place in reversed(self.path[since:]) if is_one[place]), None)

    def _loops(self, place: Place) -> list[tuple[Place, Place]]:
        """The head and the first line of each loop round it, the outermost first."""
        loops = [(file, x) for file, x in self._around(place) if isinstance(x, LOOPS)]
        return [(Place(file, x.lineno), Place(file, x.body[0].lineno)) for file, x in loops]

    def short_loop(self, update: Place, n: int, d: int) -> tuple[Place, str] | None:
        """A loop within the passes that runs out, in the first pass, before its n samples do."""
        if len(loops := self._loops(update)) < 2 or (outer := loops[0][0]) not in self.path:
            return None
        later = self.path[self.path.index(outer) + 1 :]
        runs, (head, body) = (
            Counter(later[: later.index(outer)] if outer in later else later),
            loops[1],
        )
        is_over = outer in later or self.is_whole
        if is_over and runs[head] - 1 == runs[body] < n and runs[body] not in (0, d, d + 1):
            return head, f"This loop visits {runs[body]} of {n} samples."
        return None

    def turns(self, update: Place) -> float:
        """Of the outermost loop round this line, if that is a `for` which ran out."""
        loops = [node for _, node in self._around(update) if isinstance(node, LOOPS)]
        if not (self.is_whole and loops and isinstance(loops[0], ast.For)):
            return np.inf
        head, body = self._loops(update)[0]
        after = [q for p, q in pairwise([*self.path, None]) if p == head]
        return after.count(body) if after and after[-1] != body else np.inf

    def passes_between(self, update: Place, start: int, end: int) -> bool:
        """Whether the outermost loop round this line begins a turn between these clocks."""
        return any(head in self.path[start:end] for head, _ in self._loops(update)[:1])

    def way_out(self, update: Place, clock: int) -> tuple[Place | None, str] | None:
        """What ended a run too soon, whose last `update` was at this clock."""
        if not (loops := self._loops(update)):
            return None
        head, body = loops[0]
        is_nested = len(loops) > 1 and body == loops[1][0]  # so that it runs for each sample too
        turns = enumerate(pairwise(self.path), start=2)
        began = max(
            (k for k, (p, q) in turns if q == body and (p == head or not is_nested)), default=0
        )
        leaves = self.last(ast.Break, since=max(began - 1, 0)) or self.last(ast.Return)
        test = self.test_of(leaves) if leaves and self._loops(leaves)[:1] == loops[:1] else None
        if clock >= began or (len(loops) > 1 and loops[1][0] not in self.path[began - 1 :]):
            had_time = loops[1:] and AMPLE_TURNS <= self.turns(update) < np.inf
            return None if had_time else (test or head, "The run ends here, too soon.")
        if own := self.test_of(update):
            # With no loop over the rows, a mistake may never have come to the test.
            return (own, "The last pass lets a mistake through this test.") if loops[1:] else None
        return test, "This test ends the run before its work is done."
