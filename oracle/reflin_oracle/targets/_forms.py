"""The ways in which a program may want its data, and what its names say of the rest."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np

from ._binding import Binding, Entry, Parameter
from ._source import Source

ROLES = {  # of a parameter or a variable, by its name
    "rate": r".*rate.*|\w*(lr|eta|alpha)\d?(?<!theta)(?<!beta)|lr_?\w*|rho|mu|step(_?size)?",
    "cap": r".*epoc.*|.*iter.*|(max|n|num)?_?(steps|passes|rounds|loops?|times|it)|k_?max",
    "tolerance": r"tol\w*|eps\w*|b_?min|\w*thresh\w*",
    "size": r"[kmn]|(n|nb|no|num\w*?)_\w+|num\w*|\w*(dim|size|len|count|num)\w*",
    "labels": r"(\w+_|train)?(y|t|label|target|clas+e?|output)s?(_?(train|test|data|y))?|d",
    "samples": r"(\w+_|train(ing)?\.?)?(x|data|set|table|df|feature|sample|input|point|pattern)\w*",
    "start": r"(\w+_|init\w*)?(w|weights?|theta|beta|coef\w*|a)_?(0|init\w*|start|vec\w*)?",
    "bias": r"(\w+_)?(b|bias)_?(0|init\w*)?",
}
DATA = ("samples", "labels")
PER_CLASS = r"(?i)(\D*)\d\w* \1\d\w*|\w*(pos\w* \w*neg|neg\w* \w*pos)\w*|(\w+_?)a \3b"
LOWEST = {"pm1": -1, "01": 0, "12": 1}  # label, in each coding
# For one array and for two, with what it costs to suppose each.
LAYOUTS = (
    {"labelled": 0, "normalised": 1.1, "label first": 1.2, "pairs": 1.3},
    {"rows": 0, "classes": 1.3, "normalised": 9},
)


class Wishes(NamedTuple):
    """What the user declared; and a rate for code that requires one and gives none itself."""

    arguments: Mapping[str, Any]
    labels: str | None
    layout: str
    bias: str
    classes: int | None
    rate: float


class Form(NamedTuple):
    """A way to hand over the data."""

    layout: str = "rows"
    ones: str = ""  # "last" or "first", if the samples have a column of them
    turned: bool = False  # the samples are columns
    labels: str = "pm1"
    shape: str = "{0}"  # of the labels
    kind: str = "{0}"  # what holds the numbers, such as a list or a tensor

    @property
    def word(self) -> str:
        """As --layout has it."""
        plain = "columns" if self.turned else "augmented" if self.ones else "rows"
        return plain if self.layout == "rows" else self.layout

    @property
    def label_place(self) -> str:
        return {"labelled": "last", "label first": "first"}.get(self.layout, "")

    def samples(self, say: Mapping[str, str], X: str, labels: str = "") -> str:
        columns = [say.get("features", X)]
        label = labels and say.get("label", "{0}").format(labels)
        for place, column in ((self.ones, say["one"].format(X)), (self.label_place, label)):
            if place and column:
                columns.insert(0 if place == "first" else len(columns), column)
        table = say["beside"].format(X, ", ".join(columns)) if columns[1:] else X
        return self.kind.format(say["columns"].format(table) if self.turned else table)

    def values(self, say: Mapping[str, str]) -> list[str]:
        labels = self.shape.format({"pm1": "t", "01": "y", "12": say["12"]}[self.labels])
        if self.layout == "classes":
            return [self.samples(say, "X1"), self.samples(say, "X2")]
        if self.layout == "pairs":
            return [say["pairs"].format(self.samples(say, "X"), labels)]
        if self.layout == "normalised":
            return [self._replace(ones="").samples(say, "Y"), labels]
        return [self.samples(say, "X", labels), self.kind.format(labels)]

    def size(self, own: Sequence[np.ndarray]) -> tuple[int, int] | None:
        """The samples and the features in a program's own data, if that has this form."""
        A, *other = (array.T if self.turned else array for array in own)
        if A.ndim != 2 or len(A) < A.shape[1] or self.layout == "pairs":
            return None
        columns, labels = list(A.T), other[0].ravel() if self.layout == "rows" else None
        if self.layout == "classes" and other[0].shape[1:] != A.shape[1:]:
            return None
        if self.label_place or self.layout == "normalised":
            labels = columns.pop(0 if self.label_place == "first" else -1)
        if self.ones and self.layout != "normalised" and columns:
            ones = columns.pop(0 if self.ones == "first" else -1)
            columns *= not np.ptp(ones)
        if labels is not None:
            is_coded = 1 < len(set(labels)) < 4 and labels.min() == LOWEST[self.labels]
            columns *= bool(is_coded and len(labels) == len(A))
        is_plain = columns and np.ptp(columns[0]) and np.ptp(columns[-1])
        return (len(A), len(columns)) if is_plain else None


class Proposal(NamedTuple):
    binding: Binding
    entry: Entry = Entry()
    form: Form = Form()
    slots: Sequence[Parameter] = ()  # the parameters, or a script's variables, that get the data
    is_sure: bool = False  # it holds no guess that a wrong answer could be blamed on
    missing: Sequence[str] = ()  # the parameters of which nothing is known
    dimension: int | None = None


def role(name: str) -> str:
    name = name.removeprefix("self.")
    return next((role for role, names in ROLES.items() if re.fullmatch(names, name, re.I)), "")


def _is_per_class(slots: Sequence[Parameter]) -> bool:
    return bool(re.fullmatch(PER_CLASS, " ".join(slot.name for slot in slots)))


def slots_among(free: Sequence[Parameter]) -> list[tuple[Parameter, ...]]:
    """Places for the samples and the labels, or for one array of both; the likeliest first."""
    free = [p for p in free if role(p.name) not in ("rate", "cap", "tolerance")][:16]
    roles = {p: role(p.name) for p in free}

    def cost(slots: tuple[Parameter, ...]) -> float:
        unfilled = (roles[p] for p in free if p.required and p not in slots)
        total = sum(2.2 if kind in ("size", "start", "bias") else 3 for kind in unfilled)
        for p, wanted in zip(slots, DATA, strict=False):
            total += {"": 0, "samples": 1, "labels": 1, wanted: -2}.get(roles[p], 2)
            total += (not p.required) + p.made / 2 + free.index(p) / 100
        return total + (free.index(slots[0]) > free.index(slots[-1])) / 2 - 2 * _is_per_class(slots)

    pairs = [pair for pair in permutations(free, 2) if pair[0].made == pair[1].made]
    return sorted([*pairs, *((p,) for p in free)], key=cost)


def forms(
    source: Source, slots: Sequence[Parameter], wishes: Wishes, is_model: bool = False
) -> Iterator[tuple[float, Form]]:
    """Each with what it costs to suppose it."""
    say, layouts = source.say, LAYOUTS[len(slots) - 1]
    codings = ["01", "pm1", "12"] if is_model else list(LOWEST)
    if wishes.classes:
        codings = ["12"] if wishes.labels == "12" else ["01", "12"]
    elif wishes.labels:
        codings = [wishes.labels]
    shapes = ["{0}", say.get("upright", "{0}"), *["t", say["one-hot"]] * bool(wishes.classes)]
    kinds = ["{0}", *(kind for sign, kind in source.kinds.items() if sign in source.text)]
    ones, is_per_class = {"": 0, "last": 1.1, "first": 1.2}, _is_per_class(slots)
    declared = {"augmented": "first" if wishes.bias == "first" else "last", "normalised": "last"}
    for choice in product(layouts, ones, (False, True), codings, dict.fromkeys(shapes), kinds):
        form, rank = Form(*choice), codings.index(choice[3])
        is_unlabelled = form.layout in ("classes", "normalised")
        is_barred = (
            (is_unlabelled and (rank or wishes.classes))
            or (form.layout == "normalised" and form.ones != "last")
            or (form.layout == "pairs" and (form.turned or "pairs" not in say))
            or (form.layout != "rows" and form.shape != "{0}")
        )
        cost = 1.4 * form.turned + (0 if form.layout == "normalised" else ones[form.ones])
        if wishes.layout == "rows":
            cost += layouts[form.layout] + is_per_class * (1.1 - 2.4 * is_unlabelled)
        elif (form.word, form.ones) == (wishes.layout, declared.get(form.word, "")):
            cost = 1.4 * (form.turned and form.word != "columns")
        else:
            continue
        cost += rank / 100 + 3 * (rank > 1) + (form.shape != "{0}") + (form.kind != "{0}") / 2
        if not is_barred and cost < 8:
            yield cost, form._replace(labels="pm1") if is_unlabelled else form
