"""`reflin fit`: train one method on a file."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import reflin
from reflin._cli import _analysis, _figures, _files, _options, _output, _runtime, _training

if TYPE_CHECKING:
    from reflin._io.layout import Layout, Table

MAX_PRINTED_FEATURES = 64
MAX_PRINTED_CLASSES = 12


@click.command("fit")
@click.argument("file", type=_options.INPUT_FILE)
@click.option("--method", "name", type=_options.METHOD, required=True, help="The method to train.")
@click.option(
    "--steps", type=_options.STEPS, default=1000, show_default=True, help="The cap on passes."
)
@click.option("--output", type=_options.OUTPUT_FILE, help="Save the model here, as JSON.")
@click.option("--test", "test_file", type=_options.INPUT_FILE, help="Held-out data to score.")
@click.option("--test-label-file", type=_options.INPUT_FILE, help="The labels of --test.")
@_options.positive_option
@_training.multiclass_option
@_options.no_bias_option
@_analysis.cv_option
@_analysis.summary_option
@_training.device_option
@_training.backend_option
@_training.dtype_option
@_training.trace_option
@_figures.plot_option
@_options.json_option
@_options.file_options
@_options.method_options
def command(
    file: Path,
    name: str,
    steps: int,
    output: Path | None,
    test_file: Path | None,
    test_label_file: Path | None,
    positive: str | None,
    multiclass: str,
    no_bias: bool,
    folds: Any,
    summary: bool,
    device: str | None,
    backend: str,
    dtype: str,
    trace: bool,
    plot_file: Path | None,
    as_json: bool,
    layout: "Layout",
    settings: _options.Settings,
) -> None:
    """Train one method on a data file: text, ARFF, LIBSVM, .xlsx, Parquet, .mat, NumPy or IDX."""
    from reflin._io.labels import positive_class

    for path in (output, plot_file):
        _options.check_not_an_input(path, file, test_file, layout.label_file, test_label_file)
    if summary and (name != "fisher" or multiclass == "ovo"):
        raise ValueError("--summary needs --method fisher, and not --multiclass ovo")
    settings, grid = _analysis.without_grid(settings, folds)
    train = _files.read(file, layout)
    if (train.labels == train.labels[0]).all():
        raise ValueError(
            f"{file}: only one class, {train.labels[:1].tolist()[0]!r}, is in column "
            f"{_output.printable(train.label_column)}. If the labels are in another column, "
            "name it with --label"
        )
    test = None
    if test_file:
        test = _files.read_test(test_file, replace(layout, label_file=test_label_file), train)
    [method] = _training.build_methods([name], settings)
    devices = _runtime.find_devices(device)
    method = _training.with_labels(method, train.labels)
    options = {
        "max_steps": steps,
        "positive": None if positive is None else positive_class(train.labels, positive),
        "start": settings.start(train.X.shape[1]),
        "multiclass": multiclass,
        "bias": not no_bias,
        "devices": devices,
        "backend": backend,
        "dtype": dtype,
    }
    cv = None
    if folds is not None:
        cv = _analysis.validate(method, train.X, train.labels, folds=folds, grid=grid, **options)
    model, report = _training.timed_fit(
        cv.best if cv else method,
        train.X,
        train.labels,
        trace=trace or plot_file is not None,
        feature_names=train.feature_names,
        **options,
    )
    report |= _analysis.as_json(model, cv, summary)
    report |= {
        "classes": model.classes,
        "weights": model.weights,
        "device": _runtime.describe_devices(devices),
        "data": _output.reading_json(train),
        "warnings": [*train.warnings, *(test.warnings if test else ()), *report["warnings"]],
    }
    if test:
        confusion = _confusion(model, test)
        report |= {
            "test_errors": len(test.rows) - int(confusion.trace()),
            "confusion": confusion,
            "test_data": _output.reading_json(test),
        }
    if output:
        reflin.save(_files.fitted_on(model, train), output)
    if plot_file:
        held_out = (test.X, test.labels) if test else None
        panels = _figures.model_panels(model, (train.X, train.labels), held_out)
        if cv:
            panels += _analysis.panels(cv, train.X, train.labels, folds=folds, **options)
        _figures.save_panels(plot_file, panels)
    if as_json:
        _output.print_json(report)
        return
    _print_fit(model, report, train)
    _analysis.print_choices(model, settings, cv)
    if summary:
        _analysis.print_summary(model)
    if cv:
        _print_validation(model, report["cv"])
    if trace:
        _training.print_trace(model)
    if test:
        _print_test(model, report, test)


def _confusion(model: Any, test: "Table") -> Any:
    """True classes down and predicted across, both in the model's order."""
    import numpy as np

    place = {label: index for index, label in enumerate(np.asarray(model.classes).tolist())}
    true, predicted = (
        [place[label] for label in labels.tolist()]
        for labels in (test.labels, reflin.predict(model, test.X))
    )
    counts = np.zeros((len(place), len(place)), dtype=int)
    np.add.at(counts, (true, predicted), 1)
    return counts


def _errors_text(errors: int, total: int) -> str:
    return f"{errors:,} of {total:,} ({errors / total:.2%})"


def _print_fit(model: Any, report: dict[str, Any], train: "Table") -> None:
    import numpy as np

    for line in _output.reading_lines(train):
        _output.say(line)
    classes = [str(label) for label in model.classes]
    if len(classes) == 2:
        _output.say(f"Classes: {classes[0]} (negative), {classes[1]} (positive)")
        titles = ["weight"]
    else:
        _output.say(f"Classes ({len(classes)}): {', '.join(classes)}")
        pairs = [f"{b} v {a}" for a, b in combinations(classes, 2)]
        titles = pairs if model.multiclass == "ovo" else classes
    _output.say()
    facts = [_training.status_text(model), f"steps {_training.steps_text(model)}"]
    if updates := int(model.updates[0] if model.multiclass == "joint" else np.sum(model.updates)):
        facts.append(f"updates {updates:,}")
    if model.rank is not None:
        facts.append(f"rank {np.min(model.rank)}")
    _output.say(f"{report['method']}: {'; '.join(facts)}")
    if "max_steps" in report["status"]:
        _output.say("The run reached --steps. That does not show that the data is inseparable.")
    _output.say(f"Training errors: {_errors_text(report['train_errors'], len(train.rows))}")
    _output.say()
    if model.weights is None:
        count, gamma = len(model.support_vectors), model.method.gamma
        _output.say(f"Support vectors: {count:,}, with gamma {gamma:.8g}. --output saves them.")
        return
    if len(train.columns) > MAX_PRINTED_FEATURES or len(titles) > MAX_PRINTED_CLASSES:
        _output.say("The weights are too many to print; --json and --output hold them.")
        return
    names = train.feature_names or [f"column {column}" for column in train.columns]
    values = np.column_stack([np.atleast_2d(model.weights), np.atleast_1d(model.bias)]).T
    rows = [
        [name, *(f"{value:.8g}" for value in row)]
        for name, row in zip([*names, "(bias)"], values, strict=True)
    ]
    _output.print_table(["feature", *titles], rows)


def _print_test(model: Any, report: dict[str, Any], test: "Table") -> None:
    _output.say()
    _output.say(f"Test file: {_output.reading_lines(test)[0]}")
    _output.say(f"Test errors: {_errors_text(report['test_errors'], len(test.rows))}")
    _print_confusion(model, report["confusion"])


def _print_validation(model: Any, found: dict[str, Any]) -> None:
    errors = _errors_text(found["errors"], found["confusion"].sum())
    _output.say()
    _output.say(f"Cross-validation errors, in {found['folds']:,} folds: {errors}")
    _print_confusion(model, found["confusion"])


def _print_confusion(model: Any, confusion: Any) -> None:
    _output.say()
    rows = [
        [label, *(f"{count:,}" for count in row)]
        for label, row in zip(model.classes, confusion, strict=True)
    ]
    _output.print_table(["true \\ predicted", *model.classes], rows)
