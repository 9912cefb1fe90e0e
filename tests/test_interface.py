"""Everything in interface.txt is released. Change a line only with a step in the changelog."""

import dataclasses
import enum
import inspect
from pathlib import Path

import click

import reflin
import reflin_oracle
from reflin._cli import main

MODULES = [
    reflin,
    reflin.criteria,
    reflin.datasets,
    reflin.plot,
    reflin.sklearn,
    reflin_oracle,
    reflin_oracle.gradients,
    reflin_oracle.proofs,
    reflin_oracle.textbook,
]


def parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if not parameter.name.startswith("_"):
            position = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{place}: "
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            yield f"{name}({position}{parameter.name}{default})"


def describe(name, value):
    yield name
    if isinstance(value, enum.EnumType):
        yield from (f"{name}.{member.name} = {member.value}" for member in value)
    elif inspect.isclass(value):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        members = {*vars(value), *(field.name for field in fields)}
        # scikit-learn adds its own set_*_request methods.
        yield from (f"{name}.{x}" for x in members if x[0] != "_" and not x.endswith("_request"))
        if name.endswith("Classifier") or hasattr(value, "_step"):
            yield from parameters(name, value)
    elif callable(value):
        yield from parameters(name, value)


def interface():
    for module in MODULES:
        for name in module.__all__:
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    context = click.Context(main)
    for name in main.list_commands(context):
        for parameter in main.get_command(context, name).params:
            for flag in parameter.opts + parameter.secondary_opts:
                for choice in getattr(parameter.type, "choices", [""]):
                    yield f"$ reflin {name} {flag} {choice}".strip()


def test_the_interface_is_the_pinned_one():
    pinned = Path(__file__).with_name("interface.txt").read_text("utf-8").splitlines()
    assert sorted(interface()) == pinned
