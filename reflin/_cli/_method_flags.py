"""A flag for each option of the methods, made from its field and its line in the docstring."""

import contextlib
import dataclasses
import inspect
import re
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, get_origin

import click
import numpy as np

from reflin._cli._help import section
from reflin._cli._options import bundle, comma_separated, switch
from reflin._core.method import words_of
from reflin._methods import METHODS

FIELDS = {name: dataclasses.fields(method) for name, method in METHODS.items()}
OPTIONS = {field.name: field for fields in FIELDS.values() for field in fields}
PER_CLASS = {name for method in METHODS.values() for name in method._per_class}
PER_ROW = {name for method in METHODS.values() for name in method._per_row}


@dataclasses.dataclass(frozen=True)
class Settings:
    """The options that the user gave. The others keep each method's own defaults."""

    options: dict[str, Any]
    start_weights: Any = None
    start_bias: float | None = None
    start_seed: int | None = None

    @property
    def has_start(self) -> bool:
        return (self.start_weights, self.start_bias, self.start_seed) != (None, None, None)

    def start(self, features: int) -> Any:
        """The vector (w, w0) to start from, a generator to draw it from, or None."""
        if (self.start_weights, self.start_bias) == (None, None):
            return None if self.start_seed is None else np.random.default_rng(self.start_seed)
        if self.start_seed is not None:
            raise ValueError("--start-seed draws the start, so give no other")
        weights = self.start_weights or 0.0
        if isinstance(weights, str) or np.size(weights) not in (1, features):
            raise ValueError(
                f"--start-weights needs one number, or one for each of {features} features"
            )
        return [*np.full(features, weights, float).tolist(), self.start_bias or 0.0]


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@contextlib.contextmanager
def errors_in_flags() -> Iterator[None]:
    """The library says threshold="bayes", where the user of a command types --threshold bayes."""
    try:
        yield
    except ValueError as error:
        text = re.sub(r"\bbias=False", "--no-bias", str(error))
        pattern = rf"""\b({"|".join(OPTIONS)}|multiclass|backend)=("[\w-]+"|[\d.]+)"""
        spelled = re.sub(pattern, lambda x: flag_of(x[1]) + " " + x[2].strip('"'), text)
        raise ValueError(spelled) from error


def _value(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    """A number, a list of them, or numbers by label. The method judges any other word."""
    if text is None or re.fullmatch(r"-?\d{1,18}", text):
        return text and int(text)
    try:
        if "=" in text and param.name in PER_CLASS:
            pairs = [pair.rpartition("=") for pair in comma_separated(ctx, param, (text,))]
            if len(by_label := {label: float(x) for label, _, x in pairs}) < len(pairs):
                raise click.BadParameter("it names a class twice")
            return by_label
        return tuple(map(float, text.split(","))) if "," in text else float(text)
    except ValueError:
        return text


def _flag(field: dataclasses.Field) -> tuple[str, dict[str, Any]]:
    flag = flag_of(field.name)
    if field.type in (bool, bool | None):
        return flag if field.type is bool else f"{flag}/--no-{flag[2:]}", switch("")
    if get_origin(field.type) is Literal:
        alike = [x for fields in FIELDS.values() for x in fields if x.name == field.name]
        return flag, {"type": click.Choice([*dict.fromkeys(w for x in alike for w in words_of(x))])}
    return flag, {"type": int} if field.type is int else {"callback": _value}


def _help(name: str) -> tuple[tuple[str, str], list[tuple[str, str]]]:
    """The heading, the rule and a row for each flag, from the method's docstring."""
    rule, _, arguments = (inspect.getdoc(METHODS[name]) or "").replace("`", "").partition("Args:")
    meanings = dict(re.findall(r"(?ms)^ {4}(\w+): (.*?)(?=^ {0,4}\w|\Z)", arguments))
    rows = []
    for field in FIELDS[name]:
        flag, attributes = _flag(field)
        number = "[LABEL=]" * (field.name in PER_CLASS) + "NUMBER"
        number += ",..." * (field.name in PER_CLASS | PER_ROW)
        takes = [number] * (get_origin(field.type) is not Literal) + words_of(field)
        meaning = " ".join(meanings.get(field.name, "").split())
        if "is_flag" not in attributes:
            flag += " " + "|".join(takes)
            meaning += f"  [default: {field.default}]" * (field.default is not None)
        rows.append((flag, meaning))
    return (f"Options of {name}", rule.strip()), rows


class _Flag(click.Option):
    sections: ClassVar = dict(map(_help, METHODS))


def _settings(**given: Any) -> Settings:
    options = {name: given.pop(name) for name in OPTIONS if name in given}
    return Settings(options, **given)


_FLAGS: dict[str, dict[str, Any]] = {
    "--start-weights": {"help": "One number for all, or a list such as 1,-2.", "callback": _value},
    "--start-bias": {"help": "The first bias.  [default: 0]", "type": float},
    "--start-seed": {"help": "Draw a random start from this seed.", "type": click.IntRange(0)},
    **{flag: attributes | {"cls": _Flag} for flag, attributes in map(_flag, OPTIONS.values())},
}
method_flags = section("Where an iteration starts", bundle("settings", _settings, _FLAGS))
