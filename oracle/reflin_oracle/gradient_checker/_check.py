"""Hold anyone's gradient to the exact one, and say how it differs."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from . import _points
from ._answers import Asker, Evaluate, Failure, call_at
from ._autodiff import differentiated
from ._declarations import declaration
from ._loss import Arguments, Loss
from ._precision import FORMATS
from ._report import GradientReport, report
from ._trial import run
from ._truth import truth

Criterion = str | Callable[..., Any]


def check_gradient(
    fn: Callable[..., Any],
    criterion: Criterion,
    *,
    wrt: str | None = None,
    at: Iterable[Any] = (),
    form: str | None = None,
    labels: str | None = None,
    classes: int | None = None,
    reduction: str = "sum",
    scale: float = 1,
    l2: float = 0,
    penalty: str | Callable[[Any, int], Any] | None = None,
    penalise_bias: bool = False,
    margin: float | None = None,
    autodiff: str | None = None,
    precision: str | None = None,
    decimals: int | None = None,
    digits: int | None = None,
) -> GradientReport:
    """Check that `fn` is the gradient of scale·(a sum or mean of losses) + l2·‖w‖² + penalty(w, n).

    `criterion` is "perceptron", "hinge", "squared-hinge", "relaxation", "logistic",
    "squared-error", "softmax", "multiclass-hinge", "crammer-singer", "fisher", a function of one
    margin, or a function of one sample's scores and its class. `fn` gets the arguments that `form`
    names, as NumPy arrays, and returns the gradient in those that `wrt` names, with or without the
    value. With `autodiff="jax"` or `"torch"` it is the loss itself. Its precision is inferred
    unless declared. `at` adds tuples of arguments to the points that are tried.

    >>> check_gradient(lambda a, Y, b: 2 * Y.T @ (Y @ a - b), "squared-error").verdict
    'pass'
    """
    options = dict(locals())
    if not callable(options.pop("fn")):
        raise ValueError("fn must be a function that returns the gradient")
    return GradientCheck(**options).of_function(fn)


class GradientCheck:
    """A check whose target may be anywhere. It takes `check_gradient`'s options."""

    def __init__(self, criterion: Criterion, *, at: Iterable[Any] = (), **options: Any) -> None:
        options["criterion"] = criterion
        # A function gets a new key for the caches, since its globals may have changed.
        anew: Any = {name: functools.partial(f) for name, f in options.items() if callable(f)}
        self.loss = Loss(**options | anew)
        truth(self.loss, _points.generic(self.loss)[0], FORMATS["float64"])  # or says what is amiss
        self.own = [_points.own(self.loss, arguments) for arguments in at]
        if not all(truth(self.loss, point, FORMATS["float64"]) for point in self.own):
            raise ValueError("the loss has no gradient that float64 can hold at one of your points")

    @property
    def autodiff(self) -> tuple[Any, ...]:
        wrt = list(self.loss.results) if self.loss.wrt else None
        return self.loss.autodiff, wrt, self.loss.precision, self.loss.reduction

    def calls(self) -> list[Arguments]:
        """The first batch, which alone decides the verdict."""
        return [call_at(self.loss, point) for point in (*_points.points(self.loss), *self.own)]

    def judge(self, evaluate: Evaluate) -> GradientReport:
        ask = Asker(evaluate)
        with np.errstate(all="ignore"):  # answers may be NaN or huge
            trial = run(self.loss, ask, self.own)
            return report(trial, {} if trial.passed else declaration(trial, ask, self.own))

    def of_function(self, fn: Callable[..., Any]) -> GradientReport:
        both = differentiated(fn, *self.autodiff) if self.loss.autodiff else None

        def attempt(call: Arguments) -> Any:
            call = {name: x.copy() for name, x in call.items()}
            try:
                return both(call) if both else fn(*call.values())
            except Exception as error:
                return Failure(f"{type(error).__name__}: {error}")

        return self.judge(functools.partial(map, attempt))
