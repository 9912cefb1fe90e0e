"""`reflin mnist`: train the methods on MNIST and compare them in one table."""

from pathlib import Path
from typing import Any

import click

from reflin._cli import _figures, _method_flags, _options, _output, _training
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
    data: Path | None,
    trace: bool,
    plot_file: Path | None,
    as_json: bool,
    settings: _method_flags.Settings,
    **options: Any,  # for `reflin.fit`
) -> None:
    """Train the methods on MNIST and compare them.

    The 5s and 8s come with reflin. Other tasks read --data, or download MNIST once.
    A method option applies to every chosen method that has it.
    """
    from reflin.datasets import mnist

    methods = _training.build_methods(names or _options.METHOD_NAMES, settings)
    dataset = mnist(task, data=data)
    train, test = dataset[:2], dataset[2:4]
    options |= {"positive": dataset.positive, "start": settings.start(train[0].shape[1])}

    def fit(method: Any) -> tuple[Any, dict[str, Any]]:
        model, result = _training.timed_fit(
            method, *train, trace=trace or bool(plot_file), **options
        )
        return model, result | {"test_errors": _training.count_errors(model, *test)}

    fits, left_out = _training.each_method(methods, fit)
    models, results = zip(*fits, strict=True)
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
    for model in models if trace else ():
        _training.print_trace(model)


def _print_report(report: dict[str, Any], models: Any, source: str) -> None:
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
        _output.say("", f"Left out {entry['method']}: {entry['reason']}.")


def _count(errors: int | None) -> str:
    """A fit that diverged is not scored."""
    return "-" if errors is None else f"{errors:,}"
