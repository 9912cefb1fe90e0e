"""`reflin trace`: a method's iteration table, worked in exact arithmetic by its textbook twin."""

import sys
from fractions import Fraction
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import click

from reflin._cli import _figures, _options, _output
from reflin._cli.certify import TwoClasses, read_two_classes

if TYPE_CHECKING:
    from reflin._io.layout import Layout
    from reflin_oracle.textbook import Run

MAX_SAMPLES, MAX_DUAL_SAMPLES, MAX_FEATURES, MAX_VALUES = 2000, 250, 64, 20_000
MAX_GRID = 1000
# A run is cut short, and says so, once it has passed one of these.
MAX_BITS, MAX_CORRECTIONS, MAX_VALUES_VISITED = 8000, 5000, 150_000
MAX_PRINTED_ENTRIES = 12  # in a vector with one entry for each sample

Row = dict[str, Any]


@click.command("trace")
@click.argument("file", type=_options.INPUT_FILE)
@click.option("--method", "name", type=_options.METHOD, required=True, help="The method to work.")
@click.option(
    "--steps", type=_options.STEPS, default=50, show_default=True, help="The cap on passes."
)
@_options.positive_option
@_figures.plot_option
@_options.json_option
@_options.file_options
@_options.method_options
def command(
    file: Path,
    name: str,
    steps: int,
    positive: str | None,
    plot_file: Path | None,
    as_json: bool,
    layout: "Layout",
    settings: _options.Settings,
) -> None:
    """Print the table of iterations that a textbook would, for a small file.

    Samples count from 1. Long fractions are printed as decimals of 6 digits.
    """
    _options.check_not_an_input(plot_file, file, layout.label_file)
    problem = read_two_classes(file, layout, positive)
    X, t = problem.X, problem.t
    run, start, notes = _work(name, X, t, steps, settings)
    rows = _table(name, run, X, t, start)
    moments = _moments(X, t) if name == "fisher" else {}
    if plot_file:
        _figures.save_panels(plot_file, _panels(name, run, problem, start))
    if as_json:
        import flint

        report = {
            "method": name,
            "status": run.status,
            "steps": run.steps,
            "updates": run.updates,
            "rank": run.rank,
            "weights": run.weights,
            "bias": run.bias,
            "exact": [str(flint.fmpq(x.numerator, x.denominator)) for x in run.a],
            "table": rows,
            "notes": notes,
        }
        _output.print_json(_floats(report | moments) | problem.json())
        return
    for line in (*problem.lines(), ""):
        _output.say(line)
    for title, value in moments.items():
        _output.say(f"{title.replace('_', ' ')} = {_text(value)}")
    if rows:
        long = {"counts", "b", "e"} if len(X) > MAX_PRINTED_ENTRIES else set()
        titles = [
            key for key, cell in rows[0].items() if key not in long or not isinstance(cell, tuple)
        ]
        _output.print_table(
            titles, ([_text(row[key]) for key in titles] for row in rows), text_columns=0
        )
        _output.say()
    updates = f" and {_output.counted(run.updates, 'update')}" if "perceptron" in name else ""
    _output.say(f"{name}: {run.status} after {_output.counted(run.steps, 'step')}{updates}")
    for line in (f"w = {_text(run.weights)}, w0 = {_text(run.bias)}", *notes):
        _output.say(line)


def _work(
    name: str, X: Any, t: Any, steps: int, settings: _options.Settings
) -> tuple["Run", list[float], list[str]]:
    from reflin._cli._training import DIRECT_METHODS
    from reflin_oracle import textbook

    n, d = X.shape
    most = MAX_DUAL_SAMPLES if name == "dual-perceptron" else MAX_SAMPLES
    if n > most or d > MAX_FEATURES or n * d > MAX_VALUES:
        raise ValueError(
            f"trace takes at most {most:,} samples, {MAX_FEATURES} features and {MAX_VALUES:,} "
            f"values for {name}, and this file has {n:,} by {d:,}; use reflin fit"
        )
    twin = getattr(textbook, name.replace("-", "_"))
    options = settings.options_for({name: twin})[name]
    if options.get("grid", 0) > MAX_GRID:
        raise ValueError(f"trace takes a --grid of at most {MAX_GRID:,}")
    start = settings.start(d) or [0.0] * (d + 1)
    if name in DIRECT_METHODS:
        if settings.has_start:
            raise ValueError(f"{name} cannot take a start: there is no iteration")
        return twin(X, t, **options), start, []

    notes = []
    if options.get("order") == "shuffle":
        notes.append("The same seed shuffles differently in reflin fit.")
    # Fractions can lengthen at every step, so find out by doubling how far is practical.
    cap = 1
    while True:
        run = twin(X, t, max_steps=cap, start=start, **options)
        if run.status != "max_steps" or cap == steps:
            return run, start, notes
        bits = max(x.denominator.bit_length() for x in run.history[-1].a)
        if bits > MAX_BITS or run.updates > MAX_CORRECTIONS or cap * n * d > MAX_VALUES_VISITED:
            notes.append("Stopped before --steps: the exact table grows too long. Use reflin fit.")
            return run, start, notes
        cap = min(2 * cap, steps)


def _table(name: str, run: "Run", X: Any, t: Any, start: list[float]) -> list[Row]:
    from reflin_oracle._exact import dot, normalised_samples, vector

    Y = normalised_samples(X, t)
    if name == "fisher":
        scores = [y[-1] * dot(run.a, y) for y in Y]
        return [{"sample": i + 1, "t": int(t[i]), "g(x)": g} for i, g in enumerate(scores)]
    if name == "least-squares":
        pairs = enumerate(zip(run.history[0].b or (), run.history[0].e or (), strict=True))
        return [{"sample": i + 1, "b": b, "a.y": b + e, "e": e} for i, (b, e) in pairs]

    rows: list[Row] = []
    if "perceptron" not in name:
        for number, (a, b, e) in enumerate(run.history, start=1):
            targets = {"b": b, "e": e} if name == "ho-kashyap" else {}
            J = dot(e or (), e or ())
            rows.append({"step": number, "w": a[:-1], "w0": a[-1], **targets, "J_s": J})
        return rows
    before, counts = vector(start), [0] * len(Y)
    for k, (step, corrected, a) in enumerate(run.corrections, start=1):
        row: Row = {"k": k, "step": step}
        if name == "batch-perceptron":
            row["samples"] = [i + 1 for i in corrected]
            row["J_p"] = -sum(dot(before, Y[i]) for i in corrected)
        else:
            row |= {"sample": corrected[0] + 1, "a.y": dot(before, Y[corrected[0]])}
        if name == "dual-perceptron":
            counts[corrected[0]] += 1
            row["counts"] = tuple(counts)
        rows.append(row | {"w": a[:-1], "w0": a[-1]})
        before = a
    return rows


def _panels(name: str, run: "Run", problem: TwoClasses, start: list[float]) -> list[_figures.Panel]:
    import numpy as np

    from reflin import plot
    from reflin_oracle._exact import dot, normalised_samples

    a = np.array(_floats(run.a), dtype=float)
    model = SimpleNamespace(  # as much of a fitted model as the pictures read
        weights=a[:-1],
        bias=a[-1],
        classes=(problem.negative, problem.positive),
        feature_names=problem.table and problem.table.feature_names,
        trace=None,
    )
    panels: list[_figures.Panel] = [("Weights", partial(plot.weights, model))]
    if problem.X.shape[1] == 2:
        labels = np.where(problem.t > 0, problem.positive, problem.negative)
        path = _floats([start, *(entry.a for entry in run.corrections or run.history)])
        panels = [("Boundary", partial(plot.boundary, model, problem.X, labels, path=path))]
    if name in _options.DIRECT_METHODS:
        return panels
    Y = normalised_samples(problem.X, problem.t)
    margins = [[dot(step.a, y) for y in Y] for step in run.history]
    criterion = [
        dot(step.e, step.e) if step.e else -sum(m for m in row if m <= 0)
        for step, row in zip(run.history, margins, strict=True)
    ]
    # A score of 0 predicts the positive class.
    errors = [
        sum(m < 0 or (m == 0 and y[-1] < 0) for m, y in zip(row, Y, strict=True)) for row in margins
    ]
    model.trace = SimpleNamespace(criterion=_floats(criterion), errors=errors)
    steps = [("Criterion", partial(plot.criterion, model)), ("Errors", partial(plot.errors, model))]
    return [*panels, *steps]


def _moments(X: Any, t: Any) -> Row:
    from reflin_oracle._exact import ONE, matrix
    from reflin_oracle.textbook._fisher import class_moments, within_scatter

    classes = class_moments(matrix(X), t.tolist(), (ONE,) * len(t))
    return {
        "negative_mean": classes[0].mean,
        "positive_mean": classes[1].mean,
        "within_scatter": within_scatter(classes),
    }


def _text(value: Any) -> str:
    from reflin_oracle._exact import show

    if isinstance(value, list):
        more = f", ... ({len(value)} in all)" if len(value) > MAX_PRINTED_ENTRIES else ""
        return ", ".join(map(_text, value[:MAX_PRINTED_ENTRIES])) + more
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))})"
    is_short = value.denominator < 10**4 and abs(value.numerator) < 10**15
    return str(value) if is_short else show(value)


def _floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _floats(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_floats(item) for item in value]
    if isinstance(value, Fraction):
        return float(value) if abs(value) <= sys.float_info.max else None
    return value
