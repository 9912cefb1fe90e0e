"""`reflin trace`: a method's iteration table, worked in exact arithmetic by its textbook twin."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from reflin._cli import _figures, _options, _output, _trace_pictures, _trace_rules
from reflin._cli._file_options import file_options
from reflin._cli._help import Command, section
from reflin._cli.certify import TwoClasses, read_two_classes

if TYPE_CHECKING:
    from reflin._io.layout import Layout
    from reflin_oracle.textbook import Run

MAX_SAMPLES, MAX_DUAL_SAMPLES, MAX_FEATURES, MAX_VALUES = 2000, 250, 64, 20_000
MAX_GRID = 1000
# A run is cut short, and says so, once it has passed one of these.
MAX_BITS, MAX_CORRECTIONS, MAX_VALUES_VISITED = 8000, 5000, 150_000
MAX_PRINTED_ENTRIES = 12  # in a vector with one entry for each sample
MAX_PRINTED_ROWS = 20  # or columns, of a matrix

EXAMPLES = """
reflin trace points.csv --method fisher
reflin trace points.csv --method perceptron --visits
"""
JSON_KEYS = {"m₋": "negative_mean", "m₊": "positive_mean", "S_w": "within_scatter"}

Row = dict[str, Any]


@click.command(
    "trace", cls=Command, epilog=EXAMPLES, short_help="Work a method by hand, in exact arithmetic."
)
@click.argument("file", type=_options.INPUT_FILE)
@section(
    "The working",
    click.option(
        "--method", "name", type=_options.METHOD, required=True, help="The method to work."
    ),
    click.option(
        "--steps", type=_options.STEPS, default=50, show_default=True, help="The cap on passes."
    ),
    click.option("--visits", is_flag=True, help="Show every sample that a perceptron looks at."),
    _options.positive_option,
    click.option(
        "--multiclass", type=click.Choice(["joint"]), help="The perceptron for K classes."
    ),
    _options.no_bias_option,
)
@_figures.plot_option
@_options.json_option
@file_options
@_options.method_options
def command(
    file: Path,
    name: str,
    steps: int,
    visits: bool,
    positive: str | None,
    multiclass: str | None,
    no_bias: bool,
    plot_file: Path | None,
    as_json: bool,
    layout: "Layout",
    settings: _options.Settings,
) -> None:
    """Print the working and the table of iterations that a textbook would, for a small file.

    Samples count from 1. Long fractions are printed as decimals of 6 digits.
    """
    _options.check_not_an_input(plot_file, file, layout.label_file)
    if multiclass and (name != "perceptron" or positive is not None):
        raise ValueError("--multiclass joint goes with --method perceptron, and no --positive")
    if visits and "perceptron" not in name:
        raise ValueError("--visits goes with a perceptron")
    many = _trace_rules.read_classes(file, layout) if multiclass else None
    if many and len(many.classes) > 2:
        worked = _of_many(many, steps, settings, not no_bias)
    else:  # two classes take the ordinary rule, as in `fit`
        problem = read_two_classes(file, layout, positive)
        worked = _of_two(name, problem, steps, settings, not no_bias)
    if visits:
        X = problem.X if not (many and len(many.classes) > 2) else many.table.X
        worked = worked._replace(
            rows=_trace_rules.visits_table(
                worked.runs, X if settings.options.get("kernel", "linear") == "linear" else X[:, :0]
            )
        )
    _report(name, worked, plot_file, as_json)


class Worked(NamedTuple):
    problem: Any  # what was read
    runs: Sequence["Run"]  # one, or under the joint rule one for each class
    rows: list[Row]
    answer: list[str]
    notes: list[str]
    panels: Callable[[], list[_figures.Panel]]
    working: Mapping[str, Any] = {}  # the named intermediates


def _of_two(
    name: str, problem: TwoClasses, steps: int, settings: _options.Settings, bias: bool
) -> Worked:
    import numpy as np

    X, t, options = problem.X, problem.t, settings.options
    (run,), start, notes = _work(name, X, t, steps, settings, bias)
    if options.get("kernel", "linear") == "linear":
        answer = [f"w = {_text(run.weights)}, w0 = {_text(run.bias)}"]
        panels = partial(_trace_pictures.panels, name, run, problem, start)
        rows, working = (
            _table(name, run, X, t, start, bias),
            _working(name, run, X, t, options, bias),
        )
        return Worked(problem, [run], rows, answer, notes, panels, working)
    classes = problem.negative, problem.positive
    labels, names = np.where(t > 0, *classes[::-1]), problem.table and problem.table.feature_names
    panels = partial(_trace_pictures.boundary, [run], X, labels, classes, options, names)
    rows, answer = _trace_rules.kernel_table(run, X, t, options), [f"c = {_text(run.weights)}"]
    return Worked(problem, [run], rows, answer, notes, panels)


def _of_many(problem: Any, steps: int, settings: _options.Settings, bias: bool) -> Worked:
    table, classes = problem
    X, labels = table.X, table.labels
    runs, start, notes = _work("joint-perceptron", X, labels, steps, settings, bias, len(classes))
    answer = [
        f"{label}: w = {_text(run.weights)}, w0 = {_text(run.bias)}"
        for label, run in zip(classes, runs, strict=True)
    ]
    panels = partial(_trace_pictures.boundary, runs, X, labels, classes, {}, table.feature_names)
    rows = _trace_rules.joint_table(runs, X, labels, start, bias)
    return Worked(problem, runs, rows, answer, notes, panels)


def _report(name: str, worked: Worked, plot_file: Path | None, as_json: bool) -> None:
    problem, runs, rows, answer, notes, panels, working = worked
    run = runs[0]
    if plot_file:
        _figures.save_panels(plot_file, panels())
    if as_json:
        import flint

        def each(field: Callable[["Run"], Any]) -> Any:
            return field(run) if len(runs) == 1 else list(map(field, runs))

        report = {
            "method": name,
            "status": run.status,
            "steps": run.steps,
            "updates": run.updates,
            "rank": run.rank,
            "weights": each(lambda run: run.weights),
            "bias": each(lambda run: run.bias),
            "exact": each(lambda run: [str(flint.fmpq(*x.as_integer_ratio())) for x in run.a]),
            "working": dict(working),
            **{key: working[symbol] for symbol, key in JSON_KEYS.items() if symbol in working},
            "table": rows,
            "notes": notes,
        }
        _output.print_json(_trace_rules.floats(report) | problem.json())
        return
    for line in (*problem.lines(), ""):
        _output.say(line)
    for symbol, value in working.items():
        for line in _worked_lines(symbol, value):
            _output.say(line)
    if working:
        _output.say()
    if rows:
        titles = [
            key
            for key, cell in rows[0].items()
            if key not in ("counts", "b", "e")
            or not isinstance(cell, tuple)
            or len(cell) <= MAX_PRINTED_ENTRIES
        ]
        _output.print_table(
            titles, ([_text(row[key]) for key in titles] for row in rows), text_columns=0
        )
        _output.say()
    updates = f" and {_output.counted(run.updates, 'update')}" if "perceptron" in name else ""
    _output.say(f"{name}: {run.status} after {_output.counted(run.steps, 'step')}{updates}")
    for line in (*answer, *notes):
        _output.say(line)


def _work(
    name: str, X: Any, t: Any, steps: int, settings: _options.Settings, bias: bool, classes: int = 0
) -> tuple[Sequence["Run"], Any, list[str]]:
    """The run, or one for each class; its start; and what the reader should know."""
    import numpy as np

    from reflin._cli._training import DIRECT_METHODS
    from reflin_oracle import textbook

    n, d = X.shape
    d *= classes or 1  # the joint rule scores a row once for each class
    most = MAX_DUAL_SAMPLES if name == "dual-perceptron" else MAX_SAMPLES
    if n > most or d > MAX_FEATURES or n * d > MAX_VALUES:
        spread = " over its classes" * bool(classes)
        raise ValueError(
            f"trace takes at most {most:,} samples, {MAX_FEATURES} features and {MAX_VALUES:,} "
            f"values for {name}, and this file has {n:,} by {d:,}{spread}; use reflin fit"
        )
    twin = getattr(textbook, name.replace("-", "_"))
    options = settings.options_for({name: twin})[name]
    if options.get("grid", 0) > MAX_GRID:
        raise ValueError(f"trace takes a --grid of at most {MAX_GRID:,}")
    if name == "fisher" and not bias:
        raise ValueError("--no-bias has no meaning for fisher, whose threshold is its bias")
    options |= {} if bias else {"bias": False}
    shape, given = (classes or 1, X.shape[1] + 1), settings.start(X.shape[1])
    if isinstance(given, np.random.Generator):  # as `fit` draws it
        given = given.standard_normal(shape) * np.append(np.ones(X.shape[1]), bias)
    start = np.broadcast_to(0.0 if given is None else given, shape).tolist()
    start = start if classes else start[0]
    if name in DIRECT_METHODS:
        if settings.has_start:
            raise ValueError(f"{name} cannot take a start: there is no iteration")
        return [twin(X, t, **options)], start, []

    notes = []
    if options.get("order") == "shuffle":
        notes.append("The same seed shuffles differently in reflin fit.")
    # Fractions can lengthen at every step, so find out by doubling how far is practical.
    cap = 1
    while True:
        found = twin(X, t, max_steps=cap, start=start if settings.has_start else None, **options)
        run, *_ = runs = found if classes else [found]
        if run.status != "max_steps" or cap == steps:
            return runs, start, notes
        bits = max(x.denominator.bit_length() for x in run.history[-1].a)
        if bits > MAX_BITS or run.updates > MAX_CORRECTIONS or cap * n * d > MAX_VALUES_VISITED:
            notes.append("Stopped before --steps: the exact table grows too long. Use reflin fit.")
            return runs, start, notes
        cap = min(2 * cap, steps)


def _table(name: str, run: "Run", X: Any, t: Any, start: list[float], bias: bool) -> list[Row]:
    from reflin_oracle._exact import dot, normalised_samples, vector

    Y = normalised_samples(X, t, bias)
    if name == "fisher":
        scores = [y[-1] * dot(run.a, y) for y in Y]
        return [{"sample": i + 1, "t": int(t[i]), "g(x)": g} for i, g in enumerate(scores)]
    if name == "least-squares":
        pairs = enumerate(zip(run.history[0].b or (), run.history[0].e or (), strict=True))
        return [{"sample": i + 1, "b": b, "a.y": b + e, "e": e} for i, (b, e) in pairs]

    rows: list[Row] = []
    if "perceptron" not in name and not run.corrections:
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
        if b := run.history[0].b:  # Widrow-Hoff
            row["b - a.y"] = b[corrected[0]] - row["a.y"]
        if name == "dual-perceptron":
            counts[corrected[0]] += 1
            row["counts"] = tuple(counts)
        rows.append(row | {"w": a[:-1], "w0": a[-1]})
        before = a
    return rows


def _working(name: str, run: "Run", X: Any, t: Any, options: Row, bias: bool) -> Row:
    from reflin_oracle.textbook import _working

    if name == "fisher":
        pooling = {key: options[key] for key in ("pool", "shrinkage") if key in options}
        return _working.fisher_working(X, t, run, **pooling)
    if name not in ("least-squares", "ho-kashyap"):
        return {}
    found = _working.least_squares_working(X, t, run, bias)
    unused = ("(YᵀY)⁺", "Y⁺") if options.get("ridge") else ()  # the ridge's a does not come by them
    return {symbol: value for symbol, value in found.items() if symbol not in unused}


def _worked_lines(symbol: str, value: Any) -> list[str]:
    """A matrix has a line for each row, with its columns aligned."""
    if value is None:
        return [f"{symbol} is not finite: nothing varies along w within the classes"]
    if not (isinstance(value, tuple) and isinstance(value[0], tuple)):
        return [f"{symbol} = {_text(value)}"]
    if max(len(value), len(value[0])) > MAX_PRINTED_ROWS:
        return [f"{symbol} is {len(value)} × {len(value[0])}, and --json has it whole"]
    cells = [list(map(_text, row)) for row in value]
    width = max(len(cell) for row in cells for cell in row)
    return [f"{symbol} =", *("  " + "  ".join(cell.rjust(width) for cell in row) for row in cells)]


def _text(value: Any) -> str:
    from reflin_oracle._exact import show

    if isinstance(value, str):
        return value
    if isinstance(value, list):
        more = f", ... ({len(value)} in all)" if len(value) > MAX_PRINTED_ENTRIES else ""
        return ", ".join(map(_text, value[:MAX_PRINTED_ENTRIES])) + more
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))})"
    is_short = value.denominator < 10**4 and abs(value.numerator) < 10**15
    return str(value) if is_short else show(value)
