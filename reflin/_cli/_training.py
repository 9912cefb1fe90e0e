"""What `reflin fit` and `reflin mnist` share: building methods, fitting and reporting."""

import dataclasses
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import click

import reflin
from reflin._cli._options import DIRECT_METHODS, Settings
from reflin._cli._output import note, print_table, say
from reflin._cli._runtime import clock, compile_cache, progress_bar

DIVERGED = "The run diverged, so its weights mean nothing. Try a lower --rate."

multiclass_option = click.option(
    "--multiclass",
    type=click.Choice(["ovr", "ovo", "joint"]),
    default="ovr",
    show_default=True,
    help="With more than two classes: each against the rest, each pair, or the joint perceptron.",
)
trace_option = click.option(
    "--trace", is_flag=True, help="Add the criterion and the training errors after each step."
)
backend_option = click.option(
    "--backend",
    type=click.Choice(["tuned", "dense"]),
    default="tuned",
    show_default=True,
    help="dense is the plain, slower reference.",
)
dtype_option = click.option(
    "--dtype",
    type=click.Choice(["float64", "float32"]),
    default="float64",
    show_default=True,
    help="float32 is less accurate, and is for devices on which float64 is slow.",
)
device_option = click.option(
    "--device", help="cpu, gpu or tpu; gpu:1 is the second GPU, and gpu:all every one."
)


def build_methods(names: Sequence[str], settings: Settings) -> list[Any]:
    """The methods with their options, which are checked now and not midway through the work."""
    from reflin._api.inputs import check_options_early
    from reflin._core.numerics import x64
    from reflin._methods import METHODS

    if settings.has_start and set(names) <= set(DIRECT_METHODS):
        raise ValueError(f"{' and '.join(names)} cannot take a start: there is no iteration")
    options = settings.options_for({name: METHODS[name] for name in names})
    methods = [METHODS[name](**chosen) for name, chosen in options.items()]
    with x64():
        for method in methods:
            check_options_early(method)
    return methods


def with_labels(method: Any, labels: Any) -> Any:
    """With the labels themselves, where --priors has their text."""
    from reflin._io.table.labels import positive_class

    if not isinstance(priors := getattr(method, "priors", None), dict):
        return method
    try:
        priors = {positive_class(labels, str(text)): share for text, share in priors.items()}
    except ValueError as error:
        raise ValueError(str(error).replace("--positive", "--priors", 1)) from None
    return dataclasses.replace(method, priors=priors)


def timed_fit(
    method: Any, X: Any, labels: Any, *, start: Any, **options: Any
) -> tuple[Any, dict[str, Any]]:
    """The model, and its outcome as --json gives it."""
    if method.name in DIRECT_METHODS:
        start = None
    method = with_labels(method, labels)
    with (
        warnings.catch_warnings(record=True) as caught,
        progress_bar(method.name) as progress,
        compile_cache(),
        clock() as times,
    ):
        warnings.simplefilter("always", reflin.ConditioningWarning)
        model = reflin.fit(method, X, labels, start=start, progress=progress, **options)
    messages = list(dict.fromkeys(str(warning.message) for warning in caught))
    for message in messages:
        note(f"Warning ({method.name}): {message}")
    names = [status.name.lower() for status in _each(model.status)]
    traces = [{"criterion": t.criterion, "errors": t.errors} for t in _traces(model)]
    return model, {
        "method": method.name,
        "status": names if len(model.classes) > 2 else names[0],
        "steps": model.steps,
        "updates": model.updates,
        "rank": model.rank,
        "bias": model.bias,
        "support_vectors": None if model.weights is not None else len(model.support_vectors),
        "train_errors": count_errors(model, X, labels),
        "seconds": times.compile_seconds + times.run_seconds,
        "compile_seconds": times.compile_seconds,
        "run_seconds": times.run_seconds,
        "warnings": messages,
        "trace": traces[0] if len(traces) == 1 else traces or None,
    }


def has_diverged(model: Any) -> bool:
    return any(status.name == "DIVERGED" for status in _each(model.status))


def count_errors(model: Any, X: Any, labels: Any) -> int | None:
    """None for a run that diverged, since that predicts nothing."""
    if has_diverged(model):
        return None
    return int((reflin.predict(model, X) != labels).sum()) if len(labels) else 0


def status_text(model: Any) -> str:
    """One status, or a tally where the discriminants of many classes differ."""
    tally = Counter(status.name.lower() for status in _each(model.status))
    if len(tally) == 1:
        return next(iter(tally))
    return ", ".join(f"{count} {name}" for name, count in tally.most_common())


def steps_text(model: Any) -> str:
    steps = _each(model.steps)
    return f"{min(steps):,}" if min(steps) == max(steps) else f"{min(steps):,}-{max(steps):,}"


def print_trace(model: Any) -> None:
    traces = _traces(model)
    for number, trace in enumerate(traces, start=1):
        say()
        say(model.method.name + (f", discriminant {number}" if len(traces) > 1 else ""))
        steps = enumerate(zip(trace.criterion, trace.errors, strict=True), start=1)
        rows = [[step, f"{value:.10g}", f"{int(errors):,}"] for step, (value, errors) in steps]
        print_table(["step", "criterion", "errors"], rows, text_columns=0)


def _traces(model: Any) -> list[Any]:
    if model.trace is None:
        return []
    return [model.trace] if len(model.classes) == 2 else list(model.trace)


def _each(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) else [value]
