"""Finds the declaration under which a gradient that failed is right.

Small points propose one. It is named only once the whole check has passed under it.
"""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields, replace
from fractions import Fraction
from typing import Any

import numpy as np

from ._answers import Asker
from ._loss import REDUCTIONS, Loss
from ._points import GENERIC, LINE, RUNGS, Point, generic, ladder
from ._precision import FORMATS, Precision
from ._terms import NAMED
from ._trial import Case, Trial, run
from ._truth import norm, penalty, truth

Changes = dict[str, Any]
OPTIONS = [x.name for x in fields(Loss) if x.name not in ("negative_target", "value_at")]
MOST_TRIALS = 6
# The penalties that are looked for. Each is a sum of parts Σ|w|ᵖ/nᵏ, given as (p, k).
PENALTIES = [[(2, 1)], [(1, 0)], [(1, 1)], [(1, 1), (2, 1)]]


def declaration(trial: Trial, ask: Asker, own: list[Point]) -> Changes:
    tried: list[Changes] = [{}]
    for loss in _proposals(trial, ask):
        changes = {k: x for k in OPTIONS if (x := getattr(loss, k)) != getattr(trial.loss, k)}
        if changes not in tried:
            if run(loss, ask, [] if changes.keys() & {"form", "labels", "wrt"} else own).passed:
                return changes
            tried.append(changes)
        if len(tried) > MOST_TRIALS:
            break
    return {}


def simplest(x: float, doubt: float) -> float:
    """The shortest decimal or small fraction within `doubt` of x."""
    short = [0.0, *(float(f"{x:.{digits}g}") for digits in range(1, 18))]
    short.insert(3, float(Fraction(x).limit_denominator(12)))
    return next(y for y in short if abs(y - x) <= doubt)


def _with(loss: Loss, *changes: Changes) -> list[Loss]:
    """The loss under each of these changes that can be declared."""
    found = []
    for change in changes:
        with contextlib.suppress(ValueError):
            found.append(replace(loss, **change))
    return found


def _proposals(trial: Trial, ask: Asker) -> Iterator[Loss]:
    loss, precision, wirings = trial.loss, trial.precision, [trial.loss]
    yield from _with(loss, loss.printing or trial.rounded_to)
    if loss.autodiff and not loss.wrt and trial.cases:
        # A backward pass may leave out the data's gradient on purpose.
        names, got = loss.owners(trial.cases[0].point.arguments), trial.cases[0].got
        spoken = [name for name in loss.results[1:] if got[names == name].any()]
        if set(loss.parameters) <= set(spoken) < set(loss.floating):
            yield replace(loss, wrt=",".join(spoken))
    if not trial.answered:
        precision = FORMATS[loss.precision or "float32"]
        wirings += ask.fitting(_other_calls(loss))[:4]
    if not loss.classes or loss.criterion == "squared-error":
        flipped = {"labels": "pm1" if loss.labels == "01" else "01"}
        wirings = [x for wiring in wirings for x in _with(wiring, {}, flipped)]
    wirings = ask.fitting(wirings)
    criteria = (x for wiring in wirings for x in _other_criteria(wiring))
    margins = (x for wiring in wirings for x in _other_margins(wiring, ask, precision))
    for variant in itertools.chain(wirings, criteria, margins):
        yield from _with_factors(variant, ask, precision)
    if precision.name == "float64" and not loss.precision and _slightly_wrong(trial):
        yield replace(loss, precision="float32")


def _slightly_wrong(trial: Trial) -> bool:
    """Also where numbers have all their bits: a cut-off far out has nothing to do with digits."""
    coarser = FORMATS["float32"].unit / trial.precision.unit
    errors = [(abs(c.got - c.truth.expected), c.truth) for c in trial.wrong if not c.truth.kinks]
    everywhere = any(case.point.where == LINE for case in trial.wrong)
    return everywhere and all((e <= coarser * right.tolerance).all() for e, right in errors)


def _other_calls(loss: Loss) -> list[Loss]:
    """The other forms, labels and choices of `wrt`, the likeliest first."""
    forms = [form.split(",") for form in loss.forms if not (loss.classes and form[0] == "w")]
    orders = [",".join(order) for form in forms for order in itertools.permutations(form)]
    same, other = (",weight", "") if "weight" in loss.names else ("", ",weight")
    calls: list[Changes] = [{"form": order + same} for order in orders]
    if not loss.autodiff:
        chosen = (wrt for k in (1, 2, 3) for wrt in itertools.permutations(loss.floating, k))
        calls += [{"wrt": ",".join(wrt)} for wrt in chosen]
    calls += [{"form": order + other} for order in orders]
    if loss.classes:
        labels = {"labels": None if loss.labels == "one-hot" else "one-hot"}
        calls += [call | labels for call in [{}, *calls]]
    return _with(loss, *calls)


def _other_criteria(loss: Loss) -> Iterator[Loss]:
    alike = {"perceptron", "crammer-singer" if loss.classes else "hinge"}  # but for their margins
    for name in () if loss.criterion == "fisher" or loss.has_targets else NAMED:
        if name != loss.criterion and not {name, loss.criterion} <= alike:
            # The default form goes with the criterion.
            both = _with(loss, {"criterion": name}, {"criterion": name, "form": loss.forms[0]})
            yield from [other for other in both if other.names == loss.names][:1]


def _other_margins(loss: Loss, ask: Asker, precision: Precision) -> list[Loss]:
    """Ever finer ladders close in on the margin at which the slope ends."""
    if loss.criterion not in NAMED or loss.has_targets or loss.weights not in loss.results:
        return []
    low, high, found = -16.0, 30.0, list[float]()
    while len(found) < 5 and len(set(found[1:])) == len(found[1:]):
        margins = np.r_[-64, np.linspace(low, high, RUNGS - 1)]
        answers = ask.numbers(loss, [ladder(loss, margins)])
        if not answers or not np.isfinite(answers[0][1]).all():
            break
        arguments, got = answers[0][0].arguments, answers[0][1]
        W = arguments[loss.weights]
        G = got[loss.owners(arguments) == loss.weights].reshape(W.shape)
        W, G = (np.atleast_2d(x.T if loss.transposed or loss.on_scores else x) for x in (W, G))
        l2_part = 0 * W if loss.on_scores else W * G[0, RUNGS] / W[0, RUNGS]
        noise = 8 * precision.unit * abs(l2_part) + 2 * precision.of_printing(G)
        own = loss.classes_of(arguments) if loss.classes else 0, np.arange(RUNGS)
        slopes, noise = (G - l2_part)[own], noise[own]
        if not loss.classes:
            labels = arguments["y"] if "y" in loss.names else arguments["Y"][:, -1]
            slopes = np.where(labels > 0, slopes, -slopes)
        level = abs(slopes[0]) / 2 if loss.criterion == "logistic" else noise
        first = int((slopes * np.sign(slopes[0]) <= level).argmax())
        if first < 2:
            break
        low, high = margins[first - 1 : first + 1].tolist()
        found.append(simplest((low + high) / 2, (high - low) * 0.51))
    likeliest = Counter(found).most_common()
    return [replace(loss, margin=margin) for margin, _ in likeliest if margin != loss.threshold]


def _with_factors(loss: Loss, ask: Asker, precision: Precision) -> Iterator[Loss]:
    """The results are linear in the scale and in each penalty, so least squares finds them."""
    rungs = [] if loss.criterion == "fisher" else [ladder(loss, np.arange(-47, 48, 2) / 16)]
    answers = ask.numbers(loss, generic(loss) + rungs)
    ways = itertools.product(loss.readings, dict.fromkeys([loss.reduction, *REDUCTIONS]))
    for other in _with(loss, *({"negative_target": x, "reduction": how} for x, how in ways)):
        bare = replace(other, scale=1, l2=0, penalty=None)
        cases = [Case(p, got, right) for p, got in answers if (right := truth(bare, p, precision))]
        if len(cases) < 3:
            return
        yield from itertools.islice(_with_penalties(other, cases, precision), 1)


def _with_penalties(loss: Loss, cases: list[Case], precision: Precision) -> Iterator[Loss]:
    """The scales and penalties that explain these results, the declared kind first."""
    kinds = [[], *PENALTIES] if _with(loss, {"penalty": "0"}) else [[]]
    for parts, bias in itertools.product(kinds, (loss.penalise_bias, not loss.penalise_bias)):
        other = replace(loss, penalise_bias=bias)
        # No weight is 0 at a generic point, so none is on a kink.
        used = [c for c in cases if c.point.where == GENERIC or not (parts or loss.penalty)]
        inputs = [case.point.arguments for case in used]
        columns = [
            np.concatenate([norm(other, x, p) / len(x[loss.samples]) ** k for x in inputs])
            for p, k in [(2, 0), *parts]
        ]
        if loss.penalty and not parts:
            declared = [penalty(other, x, precision) for x in inputs]
            rest = [c._replace(got=c.got - x.expected) for c, x in zip(used, declared, strict=True)]
            room = np.concatenate([x.room for x in declared])
            if fit := _fit(rest, columns, [loss.scale, loss.l2], precision, room):
                yield replace(other, scale=fit[0], l2=fit[1])
        if fit := _fit(used, columns, [loss.scale, loss.l2, *[0] * len(parts)], precision):
            text = " + ".join(
                f"{c!r} * sum({'abs(w)' if p == 1 else 'w * w'}){' / n' * k}"
                for c, (p, k) in zip(fit[2:], parts, strict=True)
                if c
            )
            yield from _with(other, {"scale": fit[0], "l2": fit[1], "penalty": text or None})


def _fit(
    cases: list[Case], penalties: Any, declared: Any, precision: Precision, more_room: Any = 0
) -> list[float]:
    """The scale, and the factor of each penalty. Nothing if none fit."""
    got, data, room = np.hstack([[c.got, c.truth.expected, c.truth.room] for c in cases])
    if not np.isfinite(got).all() or not data.any() or not got.any():
        return []
    extra = precision.of_printing(got) + 6 * precision.unit * abs(got) + more_room
    noise = room * abs(got).sum() / abs(data).sum() + extra
    noise += 1e-6 * noise.mean()
    columns = np.column_stack([data, *penalties])
    solve = np.linalg.pinv(columns / noise[:, None])
    best, doubts = (solve @ (got / noise)).tolist(), abs(solve).sum(axis=1)
    # The declared numbers if they will do, and otherwise the shortest that will.
    for part in 1, 1 / 8, 1 / 64:
        fit = [
            old if abs(old - x) <= part * doubt else simplest(x, part * doubt)
            for old, x, doubt in zip(declared, best, doubts, strict=True)
        ]
        if fit[0] and (abs(got - columns @ fit) <= abs(fit[0]) * room + extra).all():
            return fit
    return []
