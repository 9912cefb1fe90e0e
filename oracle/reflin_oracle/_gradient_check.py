"""Hold anyone's gradient to the exact one, and say how it differs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ._gradient_points import Point, point, points

_VARIABLES = {"perceptron": ("a",), "squared-error": ("a", "b"), "fisher": ("w",)}
_Answer = tuple[Point, np.ndarray]


@dataclass(frozen=True, repr=False)
class GradientReport:
    """`verdict` is "pass", "bug", or "inconclusive" when the function never gave an answer.

    For a bug, `fault` is "sign", "factor", "coordinates", "kink", "not finite" or "no answer";
    `arguments` is an input that shows it, and `coordinates` are those that differ there.
    """

    verdict: str
    message: str
    fault: str | None = None
    factor: float | None = None
    coordinates: tuple[int, ...] = ()
    arguments: tuple[np.ndarray, ...] | None = None

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.message}"


def check_gradient(
    fn: Callable[..., Any], criterion: str, *, wrt: str | None = None, at: Iterable[Any] = ()
) -> GradientReport:
    """Check that `fn` is the gradient of "perceptron", "squared-error" or "fisher".

    `fn` gets the criterion's arguments as float64 NumPy arrays: (a, Y), (a, Y, b) or
    (w, S_b, S_w). It may compute in float32. The gradient is in the first argument, unless
    `wrt="b"`. `at` adds tuples of arguments to the points that are tried.

    >>> check_gradient(lambda a, Y, b: 2 * Y.T @ (Y @ a - b), "squared-error").verdict
    'pass'
    """
    if criterion not in _VARIABLES:
        raise ValueError(f"criterion must be one of {', '.join(_VARIABLES)}, not {criterion!r}")
    wrt = wrt or _VARIABLES[criterion][0]
    if wrt not in _VARIABLES[criterion]:
        raise ValueError(f"wrt must be {' or '.join(_VARIABLES[criterion])}, not {wrt!r}")
    if not callable(fn):
        raise ValueError("fn must be a function that returns the gradient")
    own = [point(criterion, wrt, "your point", arguments, rounded=True) for arguments in at]

    answers, failures = [], []
    for p in (*points(criterion, wrt), *own):
        try:
            answers.append((p, _call(fn, p)))
        except Exception as error:
            failures.append((p, f"{type(error).__name__}: {error}"))
    if failures and not any(p.expected.any() for p, _ in answers):
        hint = ' For the gradient in b, pass wrt="b".' if criterion == "squared-error" else ""
        return GradientReport("inconclusive", f"no gradient came back ({failures[0][1]}).{hint}")
    if wrong := [(p, got) for p, got in answers if not _is_valid(p, got)]:
        return _diagnose(answers, wrong, has_bias=wrt == "a")
    for p, reason in failures:
        message = f"no gradient came back at {p.where} ({reason})."
        return GradientReport("bug", message, "no answer", arguments=_copies(p))
    message = f"the gradient in {wrt} is right at all {len(answers)} points."
    if any(p.where == "a = 0" and not got.any() for p, got in answers):
        message += " At a = 0 it is 0: a valid subgradient, but a descent from there never moves."
    return GradientReport("pass", message)


def _copies(p: Point) -> tuple[np.ndarray, ...]:
    return tuple(argument.copy() for argument in p.arguments)


def _call(fn: Callable[..., Any], p: Point) -> np.ndarray:
    answer = fn(*_copies(p))
    if answer is None or np.iscomplexobj(answer):
        raise TypeError(f"expected real numbers, got {answer!r}")
    got = np.array(answer, dtype=float)
    if got.ndim == 0 and got == 0:  # Python's sum over no mistakes
        return np.zeros_like(p.expected)
    if got.squeeze().shape != p.expected.squeeze().shape:
        raise ValueError(f"expected {len(p.expected)} numbers, got shape {got.shape}")
    return got.ravel()


def _close(got: np.ndarray, expected: np.ndarray, tolerance: np.ndarray) -> bool:
    return bool((abs(got - expected) <= tolerance).all())


def _is_valid(p: Point, got: np.ndarray) -> bool:
    """Whether got = expected − Σ θ_i·y_i over the kinks, for some θ from 0 to 1."""
    if any(_close(got, p.expected - theta * p.kinks.sum(axis=0), p.tolerance) for theta in (1, 0)):
        return True
    if (
        not len(p.kinks)
        or not (abs(got - p.expected) <= 2 * abs(p.kinks).sum(axis=0) + p.tolerance).all()
    ):
        return False
    from scipy.optimize import linprog

    # Minimise the largest miss, measured in tolerances.
    unit = np.where(p.tolerance > 0, p.tolerance, 1)
    A, miss = p.kinks.T / unit[:, None], (p.expected - got) / unit
    best = linprog(
        np.r_[np.zeros(len(p.kinks)), 1],
        A_ub=np.c_[np.r_[A, -A], -np.ones(2 * len(A))],
        b_ub=np.r_[miss, -miss],
        bounds=[(0, 1)] * len(p.kinks) + [(0, None)],
    )
    return best.success and _close(got, p.expected - best.x[:-1].clip(0, 1) @ p.kinks, p.tolerance)


def _diagnose(answers: list[_Answer], wrong: list[_Answer], *, has_bias: bool) -> GradientReport:
    smooth = [(p, got) for p, got in wrong if not len(p.kinks)]
    p, got = (smooth or wrong)[0]
    differ = tuple(np.flatnonzero(~(abs(got - p.expected) <= p.tolerance)).tolist())

    def bug(fault: str, message: str, factor: float | None = None) -> GradientReport:
        shown = () if len(p.kinks) else differ
        return GradientReport("bug", message, fault, factor, shown, _copies(p))

    if not np.isfinite(got).all():
        return bug("not finite", f"the gradient is NaN or infinite at {p.where}.")
    if not smooth:
        rule = "a sample that scores 0 must count from 0 to 1 times"
        return bug("kink", f"right where J_p is smooth, but no subgradient at {p.where}: {rule}.")

    generic = [(q, value) for q, value in answers if q.where == "a generic point"]
    factors = [factor for q, value in generic if (factor := _factor(q, value)) is not None]
    if p.where == "a generic point" and len(factors) == len(generic):
        factor = float(f"{_factor(p, got):.5g}")
        if not np.allclose(factors, factor, rtol=1e-3, atol=0):
            return bug("factor", _varying_factor(generic, factors), factor)
        if factor == -1:
            return bug("sign", "wrong sign: this is minus the gradient.", factor)
        also = " and wrong sign" if factor < 0 else ""
        return bug(
            "factor", f"wrong factor{also}: this is {_ratio(factor)} times the gradient.", factor
        )

    j = differ[0]
    listed = ", ".join(map(str, differ[:10])) + (", …" if len(differ) > 10 else "")
    which = f"coordinates {listed} differ" if len(differ) > 1 else f"coordinate {j} differs"
    if has_bias and differ == (len(got) - 1,):
        which = f"coordinate {j}, the bias, differs"
    example = f"[{j}] of {len(got)} is {got[j]:.7g} and should be {p.expected[j]:.7g}"
    return bug("coordinates", f"{which} at {p.where}: {example}.")


def _factor(p: Point, got: np.ndarray) -> float | None:
    """c, if got is c times the gradient."""
    with np.errstate(all="ignore"):
        c = float(got @ p.expected / (p.expected @ p.expected))
        return c if _close(got, c * p.expected, 2 * abs(c) * p.tolerance.max()) else None


def _varying_factor(generic: list[_Answer], factors: list[float]) -> str:
    per_sample = [c * len(p.arguments[1]) for (p, _), c in zip(generic, factors, strict=True)]
    if np.allclose(per_sample, per_sample[0], rtol=1e-3, atol=0):
        return (
            f"wrong factor: this is {_ratio(per_sample[0])} times the gradient, divided by the "
            "number of rows. The criterion is not a mean."
        )
    sign = " and wrong sign" if max(factors) < 0 else ""
    return (
        f"wrong factor{sign}: this is a multiple of the gradient that changes with the point, "
        f"from {min(factors):.4g} to {max(factors):.4g}."
    )


def _ratio(value: float) -> str:
    simple = Fraction(value).limit_denominator(12)
    return str(simple) if abs(simple - value) <= 1e-5 * abs(value) else f"{value:.5g}"
