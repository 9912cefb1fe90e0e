"""`reflin mnist`: train the methods on MNIST and compare them in one table."""

from pathlib import Path
from typing import Any

import click

from reflin._cli import _figures, _method_flags, _options, _output, _runtime, _training
from reflin._cli._help import Command, section

EXAMPLES = """
reflin mnist
reflin mnist --task digits --method fisher --method perceptron --keep average
"""


@click.command("mnist", cls=Command, epilog=EXAMPLES)
@section(
    "The data",
    click.option(
        "--task",
        default="5v8",
        show_default=True,
        help="Two digits as AvB, with A positive; ge5 for 5-9 against 0-4; or digits for all ten.",
    ),
    _options.data_option,
)
@section(
    "The training",
    click.option(
        "--method",
        "names",
        type=_options.METHOD,
        metavar="NAME",
        multiple=True,
        help="One of the methods listed below; repeat the flag for several.  [default: all]",
    ),
    _options.steps_option(20),
    _training.multiclass_option,
    _options.no_bias_option,
)
@section("Where it runs", _training.device_option, _training.backend_option, _training.dtype_option)
@section("The output", _training.trace_option, _figures.plot_option, _options.json_option)
@_method_flags.method_flags
def command(
    task: str,
    names: tuple[str, ...],
    max_steps: int,
    data: Path | None,
    multiclass: str,
    no_bias: bool,
    device: str | None,
    backend: str,
    dtype: str,
    trace: bool,
    plot_file: Path | None,
    as_json: bool,
    settings: _method_flags.Settings,
) -> None:
    """Train the methods on MNIST and compare them.

    The 5s and 8s come with reflin. Other tasks read --data, or download MNIST once.
    A method option applies to every chosen method that has it.
    """
    from reflin.datasets import mnist

    methods = _training.build_methods(names or _options.METHOD_NAMES, settings)
    devices = _runtime.find_devices(device)
    dataset = mnist(task, data=data)
    train = dataset.train_images, dataset.train_labels
    test = dataset.test_images, dataset.test_labels
    reasons = {method.name: _obstacle(method, no_bias, multiclass) for method in methods}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    if len(left_out) == len(methods):
        raise ValueError("; ".join(f"{name}: {reason}" for name, reason in left_out.items()))

    models, results = [], []
    for method in methods:
        if method.name in left_out:
            continue
        model, result = _training.timed_fit(
            method,
            *train,
            max_steps=max_steps,
            positive=dataset.positive,
            start=settings.start(train[0].shape[1]),
            multiclass=multiclass,
            bias=not no_bias,
            trace=trace or plot_file is not None,
            devices=devices,
            backend=backend,
            dtype=dtype,
        )
        models.append(model)
        results.append(result | {"test_errors": _training.count_errors(model, *test)})

    report = {
        "task": task,
        "train_samples": len(train[1]),
        "test_samples": len(test[1]),
        "device": " and ".join(dict.fromkeys(model.device for model in models)),
        "results": results,
        "left_out": [{"method": name, "reason": reason} for name, reason in left_out.items()],
    }
    if plot_file and len(models) == 1:
        held_out = test if len(test[1]) else None
        _figures.save_panels(plot_file, _figures.model_panels(models[0], train, held_out))
    elif plot_file:
        _figures.save_panels(plot_file, _figures.comparison_panels(models, train[0]))
    if as_json:
        _output.print_json(report)
        return
    _print_report(report, models, "MNIST" if data is None else f"{data},")
    if trace:
        for model in models:
            _training.print_trace(model)


def _obstacle(method: Any, no_bias: bool, multiclass: str) -> str | None:
    """Why a method cannot run with these options, if it cannot."""
    limits = method._limits
    return (limits.joint if multiclass == "joint" else None) or (
        limits.no_bias if no_bias else None
    )


def _print_report(report: dict[str, Any], models: list[Any], source: str) -> None:
    _output.say(
        f"{source} task {report['task']}: {report['train_samples']:,} training and "
        f"{report['test_samples']:,} test images. Device: {report['device']}."
    )
    _output.say()
    headers = ["method", "status", "steps", ("train", "errors"), ("test", "errors")]
    rows = [
        [
            result["method"],
            _training.status_text(model),
            _training.steps_text(model),
            *(_count(result[f"{part}_errors"]) for part in ("train", "test")),
            f"{result['compile_seconds']:.2f}",
            f"{result['run_seconds']:.2f}",
        ]
        for model, result in zip(models, report["results"], strict=True)
    ]
    _output.print_table(
        [*headers, ("compile", "seconds"), ("run", "seconds")], rows, text_columns=2
    )
    for entry in report["left_out"]:
        _output.say()
        _output.say(f"Left out {entry['method']}: {entry['reason']}.")


def _count(errors: int | None) -> str:
    """A fit that diverged is not scored."""
    return "-" if errors is None else f"{errors:,}"
