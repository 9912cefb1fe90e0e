"""What `check` and `check-result` do with a report: print it, draw its bug, and exit."""

import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from reflin._cli import _figures, _output, _targets


def finish(report: Any, as_json: bool) -> NoReturn:
    if as_json:
        _output.print_json(report.to_dict())
    else:
        _output.say(*str(report).split("\n"))
    sys.exit(_targets.EXIT_CODES[report.verdict])


def own_data(path: Path) -> tuple[Any, Any]:
    from reflin._cli import _files
    from reflin._io.layout import Layout

    table = _files.read(path, Layout())
    _output.note(*_output.reading_lines(table))
    return table.X.toarray() if hasattr(table.X, "toarray") else table.X, table.labels


def plot(path: Path, report: Any) -> None:
    """The target's run on the witness, and the reference where they part."""
    bug = next((bug for bug in report.bugs if bug.run and bug.reference), None)
    if bug is None:
        _output.note(f"Nothing was drawn in {path}: no bug has weights to set beside the rule's.")
        return
    panels = [("The weights", partial(_draw_weights, bug))]
    if len(bug.X[0]) == 2:
        panels.insert(0, ("The boundary", partial(_draw_boundaries, bug)))
    _figures.save_panels(path, panels)


def _draw_weights(bug: Any, ax: Any) -> Any:
    steps = [max(len(bug.run) - 2, 0), len(bug.run) - 1]  # the last, where they part
    names = [*(f"w{j}" for j in range(1, len(bug.run[0]))), "bias"]
    for name, right, *values in zip(names, bug.reference[-1], *bug.run, strict=True):
        (line,) = ax.plot(values, "o-", label=name if len(names) <= 6 else None)
        style = "--x" if steps[1] else "x"
        ax.plot(steps, [values[steps[0]], right], style, color=line.get_color(), markevery=[1])
    ax.plot([], "x--", color="grey", label="the rule")
    ax.set(xlabel="step")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend()
    return ax


def _draw_boundaries(bug: Any, ax: Any) -> Any:
    import numpy as np

    X, t = np.array(bug.X), np.array(bug.t)
    for label, marker in ((1, "+"), (-1, "o")):
        ax.scatter(*X[t == label].T, marker=marker, color="black", label=f"class {label:+d}")
    room = np.ptp(X) / 2 + 1
    grid = np.meshgrid(*np.linspace(X.min(axis=0) - room, X.max(axis=0) + room, 2).T)
    for name, run, style in (("yours", bug.run, "-"), ("the rule", bug.reference, "--")):
        (line,), (u, v, bias) = ax.plot([], style, label=name), run[-1]
        scores = u * grid[0] + v * grid[1] + bias
        ax.contour(*grid, scores, [0], colors=line.get_color(), linestyles=style)
    ax.legend()
    return ax
