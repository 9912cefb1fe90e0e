"""The result of a gradient check, and its wording."""

from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from ._autodiff import VALUE
from ._declarations import Changes, simplest
from ._loss import Loss
from ._points import GENERIC, ZERO, Point, points
from ._trial import Case, Trial


@dataclass(frozen=True, repr=False)
class GradientReport:
    """`verdict` is "pass", "bug", or "inconclusive" when the function never gave an answer.

    For a bug, `arguments` is an input that shows it. `wrt` names the result that is wrong there,
    and `coordinates` are those of it that differ. `declare` holds the options, if there are any,
    under which the function is right.
    """

    verdict: str
    message: str
    fault: str | None = None
    factor: float | None = None
    coordinates: tuple[int, ...] = ()
    arguments: tuple[np.ndarray, ...] | None = None
    wrt: str | None = None
    precision: str | None = None
    declare: dict[str, Any] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        arguments = self.arguments and [x.tolist() for x in self.arguments]
        return asdict(self) | {"arguments": arguments}

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.message}"


def report(trial: Trial, declare: Changes) -> GradientReport:
    found = replace(_verdict(trial, declare), declare=declare)
    if trial.cases:
        found = replace(found, precision=trial.precision.name)
    if not declare:
        return found
    options = ", ".join(f"{name}={_written(x)}" for name, x in declare.items())
    advice = f"It passes with {options}: declare that if it is what you mean."
    if "precision" in declare:
        advice = (
            "The error is small: look for an epsilon, or for a constant that has too few digits. "
            f"To allow so much, declare {options}."
        )
    return replace(found, message=f"{found.message} {advice}")


def _verdict(trial: Trial, declare: Changes) -> GradientReport:
    loss = trial.loss
    if trial.wrong and trial.answered:
        return _diagnose(trial, declare)
    if trial.failures:
        point, failure = min(trial.failures, key=lambda pair: pair[1].missing)
        kinds = (
            f"{x.dtype}{list(x.shape)}" if x.shape else "a number" for x in _copies(loss, point)
        )
        call = f"from fn({', '.join(map('{}: {}'.format, loss.names, kinds))}) ({failure.reason})."
        if not trial.answered or failure.missing:
            return GradientReport("inconclusive", f"no gradient came back {call}")
        message = f"no gradient came back at {point.where}, {call}"
        return GradientReport("bug", message, "no answer", arguments=_copies(loss, point))
    if sum(case.truth.expected.any() for case in trial.cases) < len(points(loss)) / 10:
        why = f"the loss is flat, or beyond the range of {trial.precision.name}, at most points."
        return GradientReport("inconclusive", why)

    gradients = " and ".join(", ".join(n for n in loss.results if n != VALUE).rsplit(", ", 1))
    both = "the value and {} are" if VALUE in loss.results else "{} is"
    subject = both.format(f"the gradient in {gradients}")
    message = f"in {trial.precision}, {subject} right at all {len(trial.cases)} points."
    if len(loss.readings) > 1:
        high = loss.threshold
        message += f" Its targets are {high:g} and {loss.negative_target * high:g}."
    at_zero = [case for case in trial.cases if case.point.where == ZERO]
    if any(case.truth.expected.any() and not case.got.any() for case in at_zero):
        message += " At a = 0 it is 0: a valid subgradient, but a descent from there never moves."
    return GradientReport("pass", message)


def _copies(loss: Loss, point: Point) -> tuple[np.ndarray, ...]:
    return tuple(point.arguments[name].copy() for name in loss.names)


def _diagnose(trial: Trial, declare: Changes) -> GradientReport:
    loss = trial.loss
    case = min(trial.wrong, key=lambda case: not _beyond_kinks(case).any())
    point, got, truth = case
    owners, beyond = loss.owners(point.arguments), _beyond_kinks(case)
    wrong = beyond if beyond.any() else case.differs
    name = str(owners[wrong][0])
    differ = tuple(np.flatnonzero(wrong[owners == name]).tolist())
    where = point.where + (f", under the cotangent {point.cotangent:g}" * (point.cotangent != 1))

    def bug(fault: str, message: str, factor: float | None = None) -> GradientReport:
        shown = differ if fault != "kink" else ()
        return GradientReport("bug", message, fault, factor, shown, _copies(loss, point), name)

    several = len(loss.results) > 1
    subject = "the value" if name == VALUE else "the gradient" + f" in {name}" * several
    j = int(wrong.argmax())
    example = _contrast(got[j], truth.expected[j])
    only_value = name == VALUE and all(
        c.truth.allows(np.r_[c.truth.expected[0], c.got[1:]]) for c in trial.wrong
    )
    rest = " The gradient is right." * (only_value and not trial.failures)
    if not np.isfinite(got[owners == name]).all():
        return bug("not finite", f"{subject} is NaN or infinite at {where}.{rest}")
    if name == VALUE:
        return bug("value", f"wrong value at {where}: the loss {example}.{rest}")
    if point.cotangent != 1 and point.where == GENERIC:
        plain = next(c for c in trial.cases if c.point.arguments is point.arguments)
        how = "ignores" if (got == plain.got)[owners == name].all() else "does not scale with"
        under = f"under {point.cotangent:g}, [{differ[0]}] {example}"
        return bug("cotangent", f"{subject} {how} its cotangent: {under}.")
    if all(c.truth.others for c in trial.wrong) and not beyond.any():
        rule = f"at {where}: on a kink, a slope must lie between those of the two sides"
        return bug("kink", f"right where the loss is smooth, but no subgradient {rule}.")

    if point.where == GENERIC:
        for names, what in (set(loss.results) - {VALUE}, "the gradient"), ({name}, subject):
            if found := _multiple(trial, names, what):
                return bug(*found)

    if (size := point.arguments[name].size) == 1:
        return bug("coordinates", f"{subject} differs at {where}: it {example}.")
    which = f"all {size}" if len(differ) == size else f"{len(differ)} of its {size}"
    bias = ", the bias," * (name == "a" and differ == (size - 1,) and "l2" not in declare)
    first = f"Entry {differ[0]}{bias} {example}."
    return bug("coordinates", f"{subject} differs in {which} entries at {where}. {first}")


def _beyond_kinks(case: Case) -> np.ndarray:
    """The numbers that are wrong although no sample on a kink has a share in them."""
    return case.differs & ~case.truth.leeway().any(axis=0)


def _multiple(trial: Trial, names: set[str], what: str) -> tuple[str, str, float] | None:
    """The fault, its words and the factor, if these results are a multiple of the right ones."""
    factors, doubts, rows = [], [], []
    for point, got, truth in trial.cases:
        if point.where == GENERIC and point.cotangent == 1 and not truth.kinks:
            chosen = np.isin(trial.loss.owners(point.arguments), list(names))
            x, right, room = got[chosen], truth.expected[chosen], truth.tolerance[chosen]
            if not (abs(right) > 4 * room).any():
                continue
            best = (abs(right) / room).argmax()
            c, doubt = x[best] / right[best], room[best] / abs(right[best])
            if not (abs(x - c * right) <= abs(c) * (room + doubt * abs(right))).all():
                return None
            factors.append(c)
            doubts.append(abs(c) * doubt)
            rows.append(1 if "S_w" in point.arguments else len(point.arguments[trial.loss.samples]))
    if len(factors) < 2:
        return None

    def common(scales: Any) -> float | None:
        centres, radii = np.multiply(factors, scales), np.multiply(doubts, scales)
        low, high = (centres - radii).max(), (centres + radii).min()
        return simplest(float(low + high) / 2, (high - low) / 2) if low <= high else None

    factor, first = common(1), simplest(float(factors[0]), doubts[0])
    if factor == -1:
        return "sign", f"wrong sign: this is minus {what}.", factor
    fault = "wrong factor and wrong sign" if max(factors) < 0 else "wrong factor"
    if factor is not None:
        message = f"{fault}: this is {_ratio(factor)} times {what}."
        return None if factor == 1 else ("factor", message, factor)
    if c := common(rows):
        mean = " The criterion is not a mean." if trial.loss.reduction == "sum" else ""
        how = f"{_ratio(c)} times {what}, divided by the number of rows.{mean}"
    elif c := common(1 / np.array(rows)):
        how = f"{_ratio(c)} times {what}, multiplied by the number of rows."
    elif names == {"b"} and len(x) == 1:  # one number is a multiple of any other
        return None
    else:
        span = f"from {min(factors):.8g} to {max(factors):.8g}"
        how = f"a multiple of {what} that changes with the point, {span}."
    return "factor", f"{fault}: this is {how}", first


def _contrast(got: float, expected: float) -> str:
    digits = next((n for n in range(7, 17) if f"{got:.{n - 1}g}" != f"{expected:.{n - 1}g}"), 17)
    return f"is {got:.{digits}g} and should be {expected:.{digits}g}"


def _ratio(value: float) -> str:
    simple = Fraction(value).limit_denominator(12)
    return str(simple) if float(simple) == value else repr(value)


def _written(value: Any) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).removesuffix(".0")
