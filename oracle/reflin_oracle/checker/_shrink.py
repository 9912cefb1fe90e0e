"""Shrinks a failing input with Hypothesis.

Hypothesis seeds the global generators and keeps files, so it runs in a child, which only proposes.
"""

import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..targets import DEFAULT_MEMORY, Child, Lost, python_command
from ._case import Case

MOST_TRIES, SECONDS = 250, 3.0
SMALL = 4  # numbers: such an input is left as it is


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    if case.X.size <= SMALL:
        return case
    best, tries = case, 0
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"HYPOTHESIS_STORAGE_DIRECTORY={folder}"]
        child = Child(python_command(__name__, "propose", settings), DEFAULT_MEMORY)
        try:
            child.send(json.dumps({"X": case.X.tolist(), "t": case.t.tolist()}) + "\n")
            message = child.receive(["input"], 60)
            deadline = time.monotonic() + SECONDS
            while "X" in message and tries < MOST_TRIES and time.monotonic() < deadline:
                X, t = np.array(message["X"], float), np.array(message["t"])
                tried = replace(case, role="plain", X=X, t=t, fresh=True)
                if (failed := fails(tried)) and _complexity(tried) < _complexity(best):
                    best = tried
                tries += 1
                child.send(f"{json.dumps(failed)}\n")
                message = child.receive(["input"], 60)
        except Lost:
            pass  # the input that it has so far fails all the same
        finally:
            child.close()
    return best


def _complexity(case: Case) -> tuple[int, int, float]:
    return case.X.size, len(str(case.X.tolist())), float(np.abs(case.X).sum())


def propose() -> None:
    """First a part of the failing input, then other numbers in the shape of that part."""
    from hypothesis import HealthCheck, Phase, find, settings
    from hypothesis import strategies as st
    from hypothesis.errors import NoSuchExample, Unsatisfiable

    given = json.loads(input())
    X, t = np.array(given["X"]), np.array(given["t"])
    labels, known = sorted(set(given["t"])), dict[str, bool]()

    def fails(pair: Any) -> bool:
        line = json.dumps({"id": "input", "X": pair[0].tolist(), "t": pair[1].tolist()})
        if line not in known and len(set(pair[1])) == len(labels):
            print(line, flush=True)
            known[line] = json.loads(input())
        return known.get(line, False)

    def smallest(strategy: Any, otherwise: Any, examples: int) -> Any:
        options = settings(
            database=None,
            derandomize=True,
            max_examples=examples,
            phases=[Phase.generate, Phase.shrink],
            suppress_health_check=list(HealthCheck),
        )
        try:
            return find(strategy, fails, settings=options)
        except (NoSuchExample, Unsatisfiable):
            return otherwise

    def part(columns: int, rows: int, last: bool) -> Any:
        kept = slice(-rows, None) if last else slice(rows)
        return X[kept, :columns], t[kept]

    def table(rows: Any) -> Any:
        return np.array([x for x, _ in rows], float), np.array([label for _, label in rows])

    # Half of these ranges means "all", so that the whole input is soon among the examples.
    n, d = X.shape
    X, t = smallest(
        st.builds(part, st.integers(1, 2 * d), st.integers(2, 2 * n), st.booleans()), (X, t), 40
    )
    n, d = X.shape
    if n * d <= 150:
        row = st.tuples(st.tuples(*[st.integers(-4, 4)] * d), st.sampled_from(labels))
        smallest(st.lists(row, min_size=2, max_size=max(n, 4)).map(table), None, 60)
    for cells in (64, 8, 1):
        fails((np.round(X * cells) / cells + 0.0, t))
    print(json.dumps({"id": "input"}), flush=True)
