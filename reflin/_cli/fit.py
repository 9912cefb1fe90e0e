"""`reflin fit`: train a method on a file, or compare several."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import reflin
from reflin._cli import _files, _fit_report, _options, _output, _training
from reflin._cli._figures import plot_option, save_panels
from reflin._cli._file_options import file_options
from reflin._cli._help import Command, section
from reflin._cli._method_flags import PER_CLASS, PER_ROW, Settings, flag_of, method_flags
from reflin._io.layout import Layout, Table
from reflin._io.table.labels import positive_class

EXAMPLES = """
reflin fit train.csv --method fisher --test test.csv --output model.json
reflin fit iris.csv --method all --standardise --cv 5
reflin fit iris.csv --method least-squares --ridge 0.1,1,10 --cv loo
reflin fit boys.txt girls.txt --method perceptron
"""


def _folds(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text not in (None, "loo") and not str(text).isdecimal():
        raise click.BadParameter(f"{text!r} is neither a number of folds nor loo")
    return text if text in (None, "loo") else int(str(text))


@click.command("fit", cls=Command, epilog=EXAMPLES)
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
        help="One of the methods listed below. To compare several, repeat the flag or say all.",
    ),
    _options.steps_option(1000),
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
    click.option(
        "--cv",
        "folds",
        metavar="[FOLDS|loo]",
        is_flag=False,
        flag_value="5",
        callback=_folds,
        help="Cross-validate in this many folds, 5 if no number follows; loo leaves out each row "
        "in turn. If a method's option is a list, such as --ridge 0.1,1, its best value is fitted.",
    ),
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
    click.option("--summary", is_flag=True, help="Add Fisher's means, loadings and Wilks's test."),
    _training.trace_option,
    plot_option,
    _options.json_option,
)
@file_options
@method_flags
def command(
    files: tuple[Path, ...],
    names: tuple[str, ...],
    folds: Any,
    test_files: tuple[Path, ...],
    test_label_file: Path | None,
    test_sheet: str | None,
    output: Path | None,
    summary: bool,
    trace: bool,
    plot_file: Path | None,
    as_json: bool,
    layout: Layout,
    settings: Settings,
    **options: Any,  # the rest of "Training", for `reflin.fit`
) -> None:
    """Train a method on a data file, or compare several methods.

    The file is text, ARFF, LIBSVM, .xlsx, Parquet, .mat, NumPy or IDX. If you give several, each
    is one class, and its name is the label. An option applies to each chosen method that has it.
    """
    names = _options.METHOD_NAMES if "all" in names else tuple(dict.fromkeys(names))
    for path in (output, plot_file):
        _options.check_not_an_input(path, *files, *test_files, layout.label_file, test_label_file)
    if summary and (names != ("fisher",) or options["multiclass"] == "ovo"):
        raise ValueError("--summary needs --method fisher alone, and not --multiclass ovo")
    if output and len(names) > 1:
        raise ValueError("--output saves one model, so choose one --method")
    if (test_label_file or test_sheet) and not test_files:
        raise ValueError("--test-label-file and --test-sheet go with --test")
    lists = {name for name, value in settings.options.items() if isinstance(value, tuple)}
    grids = {name: settings.options[name] for name in lists - PER_ROW - PER_CLASS}
    if grids and folds is None:
        raise ValueError(f"to choose among several values of {flag_of(min(grids))}, add --cv")
    firsts = settings.options | {name: values[0] for name, values in grids.items()}
    methods = _training.build_methods(names, replace(settings, options=firsts))

    train = _files.read(files, layout)
    if (train.labels == train.labels[0]).all():
        raise ValueError(
            f"{files[0]}: only one class, {train.labels[:1].tolist()[0]!r}, is in column "
            f"{_output.printable(train.label_column)}. If the labels are in another column, "
            "name it with --label"
        )
    held_out = replace(layout, label_file=test_label_file, sheet=test_sheet or layout.sheet)
    test = _files.read_test(test_files, held_out, train) if test_files else None
    if options["positive"] is not None:
        options["positive"] = positive_class(train.labels, options["positive"])
    options["start"], traced = settings.start(train.X.shape[1]), trace or bool(plot_file)
    fits, refusals = _training.each_method(
        methods, lambda method: _fit(method, train, test, folds, grids, traced, options)
    )

    if output and _training.has_diverged(fits[0].model):
        raise ValueError(f"{output} was not written. {_training.DIVERGED}")
    if output:
        reflin.save(replace(fits[0].model, _reading=train.reading), output)
    found = _fit_report.Report(fits, refusals, train, test, summary)
    if plot_file:
        save_panels(plot_file, found.panels(options))
    if as_json:
        _output.print_json(found.json() | {"device": fits[0].model.device})
        return
    found.print(settings.options)
    for each in fits if trace else ():
        _training.print_trace(each.model)


def _fit(
    method: Any, train: Table, test: Any, folds: Any, grids: dict, trace: bool, options: dict
) -> _fit_report.Fit:
    cv, data = None, (train.X, train.labels)
    if folds is not None:
        grid = {name: values for name, values in grids.items() if name in vars(method)} or None
        cv = _training.validated(method, *data, folds=folds, grid=grid, **options)
    model, report = _training.timed_fit(
        cv.best if cv else method, *data, trace=trace, feature_names=train.feature_names, **options
    )
    if test and _training.has_diverged(model):
        report["test_errors"] = None
    elif test:
        scores = _output.scored(model.classes, test.labels, reflin.predict(model, test.X))
        report["test_errors"], report["confusion"] = scores
    return _fit_report.Fit(model, report | _fit_report.findings(model, cv), cv)
