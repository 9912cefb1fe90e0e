"""`reflin fit`: train a method on a file, or compare several."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import reflin
from reflin._cli import (
    _analysis,
    _figures,
    _files,
    _fit_report,
    _options,
    _output,
    _runtime,
    _training,
)
from reflin._cli._file_options import file_options
from reflin._cli._help import Command, section

if TYPE_CHECKING:
    from reflin._io.layout import Layout, Table

EXAMPLES = """
reflin fit train.csv --method fisher --test test.csv --output model.json
reflin fit iris.csv --method all --standardise --cv 5
reflin fit boys.txt girls.txt --method perceptron
"""


class Outcome(NamedTuple):
    model: Any
    report: dict[str, Any]  # as --json gives it
    cv: Any


@click.command("fit", cls=Command, epilog=EXAMPLES, short_help="Train methods on a data file.")
@click.argument("files", metavar="FILE...", type=_options.INPUT_FILE, nargs=-1, required=True)
@section(
    "Training",
    click.option(
        "--method",
        "names",
        type=click.Choice([*_options.METHOD_NAMES, "all"]),
        metavar="NAME",
        multiple=True,
        required=True,
        help=f"One of {', '.join(_options.METHOD_NAMES)}. To compare, repeat it or say all.",
    ),
    click.option(
        "--steps", type=_options.STEPS, default=1000, show_default=True, help="The cap on passes."
    ),
    click.option(
        "--standardise",
        is_flag=True,
        help="Fit to features of mean 0 and variance 1. The model still takes raw data.",
    ),
    _options.positive_option,
    _training.multiclass_option,
    _options.no_bias_option,
    _training.device_option,
    _training.backend_option,
    _training.dtype_option,
)
@section(
    "Testing",
    _analysis.cv_option,
    click.option(
        "--test",
        "test_files",
        type=_options.INPUT_FILE,
        multiple=True,
        help="Held-out data to score. Repeat it to give a file for each class.",
    ),
    click.option("--test-label-file", type=_options.INPUT_FILE, help="The labels of --test."),
    click.option("--test-sheet", metavar="NAME", help="The sheet of --test.  [default: --sheet]"),
)
@section(
    "Output",
    click.option("--output", type=_options.OUTPUT_FILE, help="Save the model here, as JSON."),
    _analysis.summary_option,
    _training.trace_option,
    _figures.plot_option,
    _options.json_option,
)
@file_options
@section("Options of the methods", _options.method_options)
def command(
    files: tuple[Path, ...],
    names: tuple[str, ...],
    steps: int,
    standardise: bool,
    positive: str | None,
    multiclass: str,
    no_bias: bool,
    device: str | None,
    backend: str,
    dtype: str,
    folds: Any,
    test_files: tuple[Path, ...],
    test_label_file: Path | None,
    test_sheet: str | None,
    output: Path | None,
    summary: bool,
    trace: bool,
    plot_file: Path | None,
    as_json: bool,
    layout: "Layout",
    settings: _options.Settings,
) -> None:
    """Train a method on a data file, or compare several methods.

    The file is text, ARFF, LIBSVM, .xlsx, Parquet, .mat, NumPy or IDX. If you give several, each
    is one class, and its name is the label.
    """
    from reflin._io.table.labels import positive_class

    names = _options.METHOD_NAMES if "all" in names else tuple(dict.fromkeys(names))
    for path in (output, plot_file):
        _options.check_not_an_input(path, *files, *test_files, layout.label_file, test_label_file)
    if summary and (names != ("fisher",) or multiclass == "ovo"):
        raise ValueError("--summary needs --method fisher alone, and not --multiclass ovo")
    if output and len(names) > 1:
        raise ValueError("--output saves one model, so choose one --method")
    if (test_label_file or test_sheet) and not test_files:
        raise ValueError("--test-label-file and --test-sheet go with --test")
    settings, grids = _analysis.without_grids(settings, folds)
    train, test = _files.read(files, layout), None
    if (train.labels == train.labels[0]).all():
        raise ValueError(
            f"{files[0]}: only one class, {train.labels[:1].tolist()[0]!r}, is in column "
            f"{_output.printable(train.label_column)}. If the labels are in another column, "
            "name it with --label"
        )
    if test_files:
        held_out = replace(layout, label_file=test_label_file, sheet=test_sheet or layout.sheet)
        test = _files.read_test(test_files, held_out, train)
    methods = _training.build_methods(names, settings)
    devices = _runtime.find_devices(device)
    options = {
        "max_steps": steps,
        "standardise": standardise,
        "positive": None if positive is None else positive_class(train.labels, positive),
        "start": settings.start(train.X.shape[1]),
        "multiclass": multiclass,
        "bias": not no_bias,
        "devices": devices,
        "backend": backend,
        "dtype": dtype,
    }

    outcomes: dict[str, Outcome | str] = {}  # or why the method refused
    for method in methods:
        try:
            outcomes[method.name] = _fit(
                method, train, test, folds, grids, trace=trace or bool(plot_file), **options
            )
        except ValueError as error:
            if len(methods) == 1:
                raise
            outcomes[method.name] = str(error)
    refusals = {name: reason for name, reason in outcomes.items() if isinstance(reason, str)}
    if not (fitted := [x for x in outcomes.values() if isinstance(x, Outcome)]):
        raise ValueError("; ".join(f"{name}: {reason}" for name, reason in refusals.items()))
    model, report, cv = fitted[0]

    if output:
        if _training.has_diverged(model):
            raise ValueError(f"{output} was not written. {_training.DIVERGED}")
        reflin.save(_files.fitted_on(model, train), output)
    if plot_file and len(methods) > 1:
        sound = [x.model for x in fitted if not _training.has_diverged(x.model)]
        _figures.save_panels(plot_file, _figures.comparison_panels(sound or [model]))
    elif plot_file:
        scored = (test.X, test.labels) if test else None
        panels = _figures.model_panels(model, (train.X, train.labels), scored)
        if cv:
            panels += _analysis.panels(cv, train.X, train.labels, folds=folds, **options)
        _figures.save_panels(plot_file, panels)
    if as_json:
        if len(methods) > 1:
            left_out = [{"method": name, "reason": reason} for name, reason in refusals.items()]
            report = {"results": [x.report for x in fitted], "left_out": left_out}
        report |= {"classes": model.classes, "device": _runtime.describe_devices(devices)}
        report |= {"summary": _analysis.summary_json(model)} if summary else {}
        report |= {"data": _output.reading_json(train)}
        _output.print_json(report | ({"test_data": _output.reading_json(test)} if test else {}))
        return
    _fit_report.print_data(model, train, test)
    if len(methods) > 1:
        _fit_report.print_comparison(outcomes, train, test, has_cv=folds is not None)
    else:
        _fit_report.print_fit(model, report, train)
        _analysis.print_choices(model, settings, cv)
        if summary:
            _analysis.print_summary(model)
        if cv:
            title = f"Cross-validation errors, in {report['cv']['folds']:,} folds"
            _output.print_confusion(title, model.classes, report["cv"]["confusion"])
        if "confusion" in report:
            _output.print_confusion("Test errors", model.classes, report["confusion"])
    for outcome in fitted if trace else ():
        _training.print_trace(outcome.model)


def _fit(
    method: Any,
    train: "Table",
    test: "Table | None",
    folds: Any,
    grids: dict[str, tuple[float, ...]],
    *,
    trace: bool,
    **options: Any,
) -> Outcome:
    method, cv = _training.with_labels(method, train.labels), None
    if method.name in _options.DIRECT_METHODS:
        options["start"] = None
    if folds is not None:
        grid = {name: values for name, values in grids.items() if hasattr(method, name)} or None
        cv = _analysis.validate(method, train.X, train.labels, folds=folds, grid=grid, **options)
    model, report = _training.timed_fit(
        cv.best if cv else method,
        train.X,
        train.labels,
        trace=trace,
        feature_names=train.feature_names,
        **options,
    )
    report |= _analysis.as_json(model, cv) | {"weights": model.weights}
    if test and _training.has_diverged(model):
        report["test_errors"] = None
    elif test:
        counts = _output.confusion(model.classes, test.labels, reflin.predict(model, test.X))
        report |= {"test_errors": len(test.rows) - int(counts.trace()), "confusion": counts}
    return Outcome(model, report, cv)
