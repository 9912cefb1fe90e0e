"""The loss that the user declares: J = scale·(the sum or mean of the terms) + the penalties."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._autodiff import CONSTANTS, VALUE
from ._precision import FORMATS
from ._terms import NAMED, Term, named, own, takes_class

CRITERIA = (*NAMED, "fisher")
REDUCTIONS = ("sum", "mean", "weighted-mean")

Arguments = dict[str, np.ndarray]
CHOICES = {
    "labels": (None, "pm1", "01", "one-hot"),
    "reduction": REDUCTIONS,
    "autodiff": (None, "jax", "torch"),
    "precision": (None, *FORMATS),
}


@dataclass(frozen=True)
class Loss:
    """The fields are `check_gradient`'s options. Those left as None have defaults below."""

    criterion: str | Callable[..., Any]
    form: str | None = None
    wrt: str | None = None
    labels: str | None = None
    classes: int | None = None
    reduction: str = "sum"
    scale: float = 1
    l2: float = 0
    penalty: str | Callable[..., Any] | None = None
    penalise_bias: bool = False
    margin: float | None = None
    autodiff: str | None = None
    precision: str | None = None
    decimals: int | None = None
    digits: int | None = None
    negative_target: int = -1  # of the squared error; see `readings`
    value_at: int | None = None  # 0 or −1, if the value comes back before or after the gradient

    def __post_init__(self) -> None:
        for message in self._faults():
            raise ValueError(message)

    def _faults(self) -> Iterator[str]:
        if not callable(self.criterion) and self.criterion not in CRITERIA:
            choices = f"{', '.join(CRITERIA)}, or a function of the margin or of scores and a class"
            yield f"criterion must be one of {choices}, not {self.criterion!r}"
        for name, x in vars(self).items():
            if name in CHOICES and x not in CHOICES[name]:
                yield f"{name} must be {_either(CHOICES[name])}, not {x!r}"
        for name, x in ("scale", self.scale), ("l2", self.l2), ("margin", self.margin or 0):
            if not isinstance(x, numbers.Real) or not math.isfinite(x):
                yield f"{name} must be a finite number, not {x!r}"
        for name, n in self.printing.items():
            least = int(name == "digits")
            if not (isinstance(n, numbers.Integral) and least <= int(n) <= 300):
                yield f"{name} must be a whole number from {least} to 300, not {n!r}"
        if not (callable(self.penalty) or isinstance(self.penalty, str | None)):
            yield f"penalty must be a function of w and n, not {self.penalty!r}"
        yield from self._faults_of_classes()
        fisher, plain = self.criterion == "fisher", sorted(self._written)
        if "weight" in plain and not fisher:
            plain.remove("weight")
        if plain not in [sorted(form.split(",")) for form in self.forms]:
            weighted = ' and with or without "weight"' * (not fisher)
            yield f"form must be {_either(self.forms)}, in any order{weighted}, not {self.form!r}"
        if not set(wrt := _split(self.wrt or self.weights)) <= set(self.floating):
            yield f"wrt must be among {', '.join(self.floating)}, not {self.wrt!r}"
        if not 0 < len(wrt) == len(set(wrt)):
            yield f"wrt must name each argument once, not {self.wrt!r}"
        if self.scale == 0:
            yield "scale must not be 0"
        if self.margin is not None and (self.criterion not in NAMED or self.has_targets):
            yield "margin has no effect on Fisher, on targets b or on your own loss"
        if fisher and (self.reduction != "sum" or self.penalty is not None):
            yield "Fisher's criterion has no sum over samples to reduce, nor an n for a penalty"
        if self.labels == "01" and "y" not in self.names:
            yield 'labels has no effect without y: declare form="w,b,X,y"'
        if self.reduction == "weighted-mean" and "weight" not in self.names:
            yield 'a weighted mean needs the samples\' weights: add "weight" to the form'
        if self.on_scores and (self.l2 or self.penalty):
            yield "a loss on scores has no weights w for l2 or a penalty"

    def _faults_of_classes(self) -> Iterator[str]:
        kind, many = NAMED.get(str(self.criterion)), [x for x in NAMED if NAMED[x].many_scores]
        if self.classes is None:
            if self.labels == "one-hot" or (kind and not kind.one_score):
                needy = "one-hot" if self.labels == "one-hot" else self.criterion
                yield f'"{needy}" needs classes, the number of classes'
        elif not isinstance(self.classes, numbers.Integral) or self.classes < 2:
            yield f"classes must be a whole number from 2, not {self.classes!r}"
        elif self.criterion == "hinge":
            yield (
                'with classes, "hinge" could mean "multiclass-hinge", which adds the hinges of all '
                'the rival classes, or "crammer-singer", which takes the largest of them'
            )
        elif not (takes_class(f) if callable(f := self.criterion) else f in many):
            own = "a function of a sample's scores and its class"
            yield f"with classes, the criterion must be {_either(many)}, or {own}"

    @property
    def printing(self) -> dict[str, int]:
        """The decimals and digits, as far as they are declared."""
        return {k: n for k in ("decimals", "digits") if (n := getattr(self, k)) is not None}

    @property
    def forms(self) -> list[str]:
        """The sets of arguments that the criterion takes, the default first."""
        if self.classes:
            return [*(f"{W},{rest}" for W in ("W", "W.T", "w") for rest in ("b,X,y", "X,y")), "s,y"]
        if callable(self.criterion) and takes_class(self.criterion):
            return ["w,b,X,y", "w,X,y", "s,y"]
        return {
            "fisher": ["w,S_b,S_w"],
            "perceptron": ["a,Y", "w,b,X,y", "w,X,y", "s,y"],
            "relaxation": ["w,b,X,y", "w,X,y", "a,Y"],
            "squared-error": ["a,Y,b", "w,b,X,y", "w,X,y", "a,Y", "s,y"],
        }.get(str(self.criterion), ["w,b,X,y", "w,X,y", "a,Y", "s,y"])

    @cached_property
    def _written(self) -> list[str]:
        return _split(self.form or self.forms[0])

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name.removesuffix(".T") for name in self._written)

    @property
    def transposed(self) -> bool:
        return "W.T" in self._written

    @property
    def weights(self) -> str:
        """The model's weights or, if it has none, the scores."""
        return next(name for name in self.names if name in ("a", "w", "W", "s"))

    @property
    def samples(self) -> str:
        """The argument that has a row for each sample."""
        return next(name for name in self.names if name in ("X", "Y", "s", "S_w"))

    @property
    def on_scores(self) -> bool:
        return "s" in self.names

    @property
    def has_bias(self) -> bool:
        """Whether b is an argument and is the bias. In (a, Y, b) it is the targets."""
        return "b" in self.names and "X" in self.names

    @property
    def has_targets(self) -> bool:
        return "b" in self.names and "Y" in self.names

    @property
    def floating(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in CONSTANTS)

    @property
    def parameters(self) -> tuple[str, ...]:
        return (self.weights, "b") if self.has_bias else (self.weights,)

    @cached_property
    def results(self) -> tuple[str, ...]:
        """What must come back, in order."""
        wrt = _split(self.wrt) if self.wrt else self.floating if self.autodiff else self.parameters
        return (VALUE, *wrt) if self.autodiff or self.value_at is not None else tuple(wrt)

    @property
    def threshold(self) -> float:
        """The margin of a named criterion."""
        return NAMED[str(self.criterion)].margin if self.margin is None else float(self.margin)

    @property
    def term(self) -> Term:
        if callable(self.criterion):
            return own(self.criterion, self.classes or 1, 0 if self.labels == "01" else -1)
        margin = 0 if self.has_targets else self.threshold  # they are taken from the scores
        return named(self.criterion, self.classes or 1, margin, self.negative_target)

    @property
    def readings(self) -> tuple[int, ...]:
        """Least squares is written with −1 or with 0 as the other classes' target."""
        if self.criterion != "squared-error" or "y" not in self.names:
            return (-1,)
        if self.classes:
            return {None: (-1, 0), "pm1": (-1,)}.get(self.labels, (0,))
        return (0, -1) if self.labels == "01" else (-1,)

    def classes_of(self, arguments: Arguments) -> np.ndarray:
        """Counted from 0. The normalised rows of Y are all of the positive class."""
        y = arguments.get("y", np.ones(len(arguments[self.samples])))
        return y.argmax(axis=1) if self.labels == "one-hot" else y.clip(0).astype(int)

    def shapes(self, arguments: Arguments) -> dict[str, tuple[int, ...]]:
        return {name: () if name == VALUE else arguments[name].shape for name in self.results}

    def owners(self, arguments: Arguments) -> np.ndarray:
        """For each number of the results laid end to end, the name of its result."""
        shapes = self.shapes(arguments)
        return np.repeat(list(shapes), [math.prod(shape) for shape in shapes.values()])


def _either(choices: Iterable[Any]) -> str:
    return " or ".join(f'"{choice}"' for choice in choices if choice)


def _split(names: str) -> list[str]:
    if not isinstance(names, str):
        raise ValueError(f'form and wrt are names with commas between, as "w,b", not {names!r}')
    return names.replace(",", " ").split()
