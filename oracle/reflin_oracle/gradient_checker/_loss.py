"""The loss that the user declares: J = scale·(the sum or mean of the terms) + l2·‖w‖²."""

import math
import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._margin_loss import NAMED, MarginLoss, named

CRITERIA = (*NAMED, "fisher")
VALUE = "value"  # the name of the loss itself among the results of autodiff

Arguments = dict[str, np.ndarray]


@dataclass(frozen=True)
class Loss:
    """The fields are `check_gradient`'s options. Those left as None have defaults below."""

    criterion: str | MarginLoss
    form: str | None = None
    wrt: str | None = None
    labels: str | None = None
    classes: int | None = None
    reduction: str = "sum"
    scale: float = 1
    l2: float = 0
    penalise_bias: bool = False
    margin: float | None = None
    autodiff: str | None = None
    negative_target: int = -1  # of the squared error; see `readings`

    def __post_init__(self) -> None:
        if not isinstance(self.criterion, MarginLoss) and self.criterion not in CRITERIA:
            choices = f"{', '.join(CRITERIA)}, or a function of the margin"
            raise ValueError(f"criterion must be one of {choices}, not {self.criterion!r}")
        require("labels", self.labels, (None, "pm1", "01"))
        require("reduction", self.reduction, ("sum", "mean"))
        require("autodiff", self.autodiff, (None, "jax", "torch"))
        for name, x in ("scale", self.scale), ("l2", self.l2), ("margin", self.margin or 0):
            if not isinstance(x, numbers.Real) or not math.isfinite(x):
                raise ValueError(f"{name} must be a finite number, not {x!r}")
        if self.scale == 0:
            raise ValueError("scale must not be 0")
        if self.classes is not None:
            if not isinstance(self.classes, numbers.Integral) or self.classes < 2:
                raise ValueError(f"classes must be a whole number from 2, not {self.classes!r}")
            require("with classes, the criterion", self.criterion, ("perceptron", "squared-error"))
        if sorted(self._written) not in [sorted(form.split(",")) for form in self.forms]:
            forms = " or ".join(f'"{form}"' for form in self.forms)
            raise ValueError(f"form must be {forms}, in any order, not {self.form!r}")
        if not set(self.results) <= {VALUE, *self.floating} or VALUE in _split(self.wrt or ""):
            raise ValueError(f"wrt must be among {', '.join(self.floating)}, not {self.wrt!r}")
        if len(set(self.results)) < len(self.results) or self.results in ((), (VALUE,)):
            raise ValueError(f"wrt must name each argument once, not {self.wrt!r}")
        if self.margin is not None and (self.criterion not in NAMED or self.has_targets):
            raise ValueError("margin has no effect on Fisher, on targets b or on your own loss")
        if self.reduction == "mean" and self.criterion == "fisher":
            raise ValueError("Fisher's criterion has no sum over samples to reduce")
        if self.labels == "01" and "y" not in self.names:
            raise ValueError('labels has no effect without y: declare form="w,b,X,y"')

    @property
    def forms(self) -> list[str]:
        """The sets of arguments that the criterion takes, the default first."""
        if self.classes:
            return [f"{W},{rest}" for W in ("W", "W.T", "w") for rest in ("b,X,y", "X,y")]
        return {
            "fisher": ["w,S_b,S_w"],
            "perceptron": ["a,Y", "w,b,X,y", "w,X,y"],
            "squared-error": ["a,Y,b", "w,b,X,y", "w,X,y", "a,Y"],
        }.get(str(self.criterion), ["w,b,X,y", "w,X,y", "a,Y"])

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
        return next(name for name in self.names if name in ("a", "w", "W"))

    @property
    def has_bias(self) -> bool:
        """Whether b is an argument and is the bias. In (a, Y, b) it is the targets."""
        return "b" in self.names and "X" in self.names

    @property
    def has_targets(self) -> bool:
        return "b" in self.names and "Y" in self.names

    @property
    def floating(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name != "y")

    @cached_property
    def results(self) -> tuple[str, ...]:
        """What must come back, in order."""
        parameters = (self.weights, "b") if self.has_bias else (self.weights,)
        wrt = _split(self.wrt) if self.wrt else self.floating if self.autodiff else parameters
        return (VALUE, *wrt) if self.autodiff else tuple(wrt)

    @property
    def threshold(self) -> float:
        """The margin of a named criterion."""
        return NAMED[str(self.criterion)][1] if self.margin is None else float(self.margin)

    @property
    def phi(self) -> MarginLoss:
        if isinstance(self.criterion, MarginLoss):
            return self.criterion
        return named(str(self.criterion), self.threshold)

    @property
    def readings(self) -> tuple[int, ...]:
        """Least squares is written with −1 or with 0 as the other classes' target."""
        if self.criterion != "squared-error" or "y" not in self.names:
            return (-1,)
        if self.classes:
            return {None: (-1, 0), "pm1": (-1,), "01": (0,)}[self.labels]
        return (0, -1) if self.labels == "01" else (-1,)

    def shapes(self, arguments: Arguments) -> dict[str, tuple[int, ...]]:
        return {name: () if name == VALUE else arguments[name].shape for name in self.results}

    def owners(self, arguments: Arguments) -> np.ndarray:
        """For each number of the results laid end to end, the name of its result."""
        shapes = self.shapes(arguments)
        return np.repeat(list(shapes), [math.prod(shape) for shape in shapes.values()])


def require(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        listed = " or ".join(f'"{choice}"' for choice in choices if choice)
        raise ValueError(f"{name} must be {listed}, not {value!r}")


def _split(names: str) -> list[str]:
    if not isinstance(names, str):
        raise ValueError(f'form and wrt are names with commas between, as "w,b", not {names!r}')
    return names.replace(",", " ").split()
