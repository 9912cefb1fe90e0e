"""What `reflin fit` and `reflin mnist` share: building methods, fitting and reporting."""

import copy
import dataclasses
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

import reflin
from reflin._api.inputs import check_options
from reflin._cli._method_flags import Settings, errors_in_flags, flag_of
from reflin._cli._output import note, print_table, say
from reflin._cli._runtime import clock, compile_cache, find_devices, progress_bar
from reflin._core.numerics import x64
from reflin._io.table.labels import positive_class
from reflin._methods import METHODS

DIVERGED = "The run diverged, so its weights mean nothing. Try a lower --rate."


def _choice(flag: str, choices: list[str], help: str) -> Any:
    kind = click.Choice(choices)
    return click.option(flag, type=kind, default=choices[0], show_default=True, help=help)


multiclass_option = _choice(
    "--multiclass",
    ["ovr", "ovo", "joint"],
    "With more than two classes: each against the rest, each pair, or the joint perceptron.",
)
backend_option = _choice("--backend", ["tuned", "dense"], "dense is the plain, slower reference.")
dtype_option = _choice(
    "--dtype", ["float64", "float32"], "float32 is less accurate, but quicker on some devices."
)
device_option = click.option(
    "--device",
    "devices",
    callback=find_devices,
    help="cpu, gpu or tpu; gpu:1 is the second GPU, and gpu:all every one.",
)
trace_option = click.option(
    "--trace", is_flag=True, help="Add the criterion and the training errors after each step."
)


def build_methods(names: Sequence[str], settings: Settings) -> list[Any]:
    """Each method with those of the options that it has, which are checked before any work."""
    methods = [METHODS[name]() for name in dict.fromkeys(names)]
    if settings.has_start and all(method._direct for method in methods):
        raise ValueError(f"{' and '.join(names)} cannot take a start: there is no iteration")
    for option in settings.options:
        if not any(option in vars(method) for method in methods):
            raise ValueError(f"{flag_of(option)} is not an option of {' or '.join(names)}")
    with x64(), errors_in_flags():
        for k, method in enumerate(methods):
            own = {name: x for name, x in settings.options.items() if name in vars(method)}
            methods[k] = dataclasses.replace(method, **own)
            check_options(methods[k])
    return methods


def with_labels(method: Any, labels: Any) -> Any:
    """With the labels themselves, where a flag such as --priors has their text."""
    given = {name: x for name, x in vars(method).items() if isinstance(x, dict)}
    for name, values in given.items():
        given[name] = {positive_class(labels, str(k), flag_of(name)): x for k, x in values.items()}
    return dataclasses.replace(method, **given)


def each_method(methods: Sequence[Any], fit: Callable[[Any], Any]) -> tuple[list, dict[str, str]]:
    """The results, and the reason of each method that refused. If all refuse, that is an error."""
    results, refusals = [], {}
    for method in methods:
        try:
            results.append(fit(method))
        except ValueError as error:
            if len(methods) == 1:
                raise
            refusals[method.name] = str(error)
    if not results:
        raise ValueError("; ".join(f"{name}: {reason}" for name, reason in refusals.items()))
    return results, refusals


def timed_fit(method: Any, X: Any, labels: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
    """The model, and its outcome as --json gives it."""
    model, watched = _watched(method.name, reflin.fit, method, X, labels, **options)
    names = [status.name.lower() for status in _each(model.status)]
    traces = [{"criterion": t.criterion, "errors": t.errors} for t in _traces(model)]
    return model, {
        "method": method.name,
        "status": names if len(model.classes) > 2 else names[0],
        "device": model.device,
        "steps": model.steps,
        "updates": model.updates,
        "rank": model.rank,
        "bias": model.bias,
        "support_vectors": None if model.weights is not None else len(model.support_vectors),
        "train_errors": count_errors(model, X, labels),
        **watched,
        "trace": traces[0] if len(traces) == 1 else traces or None,
    }


def validated(method: Any, X: Any, labels: Any, **options: Any) -> Any:
    return _watched("--cv", reflin.cross_validate, method, X, labels, **options)[0]


def _watched(
    title: str, function: Callable, method: Any, X: Any, labels: Any, start: Any, **options: Any
) -> tuple[Any, dict[str, Any]]:
    """The library's result, with its times and warnings. A seed gives each call the same start."""
    method, start = with_labels(method, labels), None if method._direct else copy.deepcopy(start)
    with warnings.catch_warnings(record=True) as caught, errors_in_flags():
        warnings.simplefilter("always", reflin.ConditioningWarning)
        with progress_bar(title) as progress, compile_cache(), clock() as times:
            result = function(method, X, labels, start=start, progress=progress, **options)
    messages = list(dict.fromkeys(str(warning.message) for warning in caught))
    for message in messages:
        note(f"Warning ({title}): {message}")
    return result, {**times, "warnings": messages}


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
    return ", ".join(f"{n} {name}" if len(tally) > 1 else name for name, n in tally.most_common())


def steps_text(model: Any) -> str:
    steps = _each(model.steps)
    return f"{min(steps):,}" if min(steps) == max(steps) else f"{min(steps):,}-{max(steps):,}"


def print_trace(model: Any) -> None:
    traces = _traces(model)
    for number, trace in enumerate(traces, start=1):
        say("", model.method.name + (f", discriminant {number}" if len(traces) > 1 else ""))
        steps = enumerate(zip(trace.criterion, trace.errors, strict=True), start=1)
        rows = [[step, f"{value:.10g}", f"{int(errors):,}"] for step, (value, errors) in steps]
        print_table(["step", "criterion", "errors"], rows, text_columns=0)


def _traces(model: Any) -> list[Any]:
    return list(model.trace if model.multiclass else [model.trace]) if model.trace else []


def _each(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) else [value]
