"""Finds the declaration under which a gradient that failed is right.

Small points propose one. It is named only once the whole check has passed under it.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from ._answers import Answer, Asker
from ._loss import REDUCTIONS, Loss
from ._points import GENERIC, LINE, RUNGS, Point, generic, ladder
from ._precision import FORMATS, Precision
from ._terms import NAMED
from ._trial import Case, Declared, Trial, run
from ._truth import norm, penalty, truth

Changes = dict[str, Any]
MOST_TRIALS = 6
# The penalties that are looked for. Each is a sum of parts Σ|w|ᵖ/nᵏ, given as (p, k).
PENALTIES = [[(2, 1)], [(1, 0)], [(1, 1)], [(1, 1), (2, 1)]]


def declaration(trial: Trial, ask: Asker, declared: Declared, own: list[Point]) -> Changes:
    proposals = _unique(_proposals(trial, ask, declared))
    for changes in itertools.islice(proposals, MOST_TRIALS):
        printing = {name: x for name, x in changes.items() if name in Declared._fields}
        loss = replace(trial.loss, **{k: x for k, x in changes.items() if k not in printing})
        kept = [] if changes.keys() & {"form", "labels", "wrt"} else own
        if run(loss, ask, declared._replace(**printing), kept).passed:
            return changes
    return {}


def simplest(x: float, doubt: float) -> float:
    """The shortest decimal or small fraction within `doubt` of x."""
    short = [0.0, *(float(f"{x:.{digits}g}") for digits in range(1, 18))]
    short.insert(3, float(Fraction(x).limit_denominator(12)))
    return next(y for y in short if abs(y - x) <= doubt)


def _unique(proposals: Iterator[Changes]) -> Iterator[Changes]:
    seen: list[Changes] = [{}]
    for changes in proposals:
        if changes not in seen:
            seen.append(changes)
            yield changes


def _proposals(trial: Trial, ask: Asker, declared: Declared) -> Iterator[Changes]:
    loss, precision = trial.loss, trial.precision
    if declared.decimals is None and declared.digits is None:
        yield trial.rounded_to
    if loss.autodiff and not loss.wrt and trial.cases:
        yield _without_silent_arguments(trial)
    if not trial.answered:
        precision = FORMATS[declared.precision or "float32"]
    forms = [{}] if trial.answered else [{}, *_other_calls(loss, ask)]
    labellings: list[Changes] = [{}]
    if not loss.classes or loss.criterion == "squared-error":
        labellings.append({"labels": "pm1" if loss.labels == "01" else "01"})
    wirings = [form | labels for form in forms for labels in labellings]
    wirings = [wiring for wiring in wirings if _valid(loss, wiring)]
    fitting = ask.as_returned([replace(loss, **wiring) for wiring in wirings])
    wired = [(wiring, other) for wiring, other in zip(wirings, fitting, strict=True) if other]
    for variants in _as_it_is, _other_criteria, _other_margins:
        for wiring, other in wired:
            for variant in variants(other, ask, precision):
                if _valid(other, variant):
                    for factors in _factors(replace(other, **variant), ask, precision):
                        yield wiring | variant | factors
    if precision.name == "float64" and not declared.precision and _slightly_wrong(trial):
        yield {"precision": "float32"}


def _valid(loss: Loss, changes: Changes) -> bool:
    try:
        replace(loss, **changes)
    except ValueError:
        return False
    return True


def _slightly_wrong(trial: Trial) -> bool:
    """Also where numbers have all their bits: a cut-off far out has nothing to do with digits."""
    coarser = FORMATS["float32"].unit / trial.precision.unit
    errors = [(abs(c.got - c.truth.expected), c.truth) for c in trial.wrong if not c.truth.kinks]
    everywhere = any(case.point.where == LINE for case in trial.wrong)
    return everywhere and all((e <= coarser * right.tolerance).all() for e, right in errors)


def _without_silent_arguments(trial: Trial) -> Changes:
    """A backward pass may leave out the data's gradient on purpose."""
    loss, case = trial.loss, trial.cases[0]
    names = loss.owners(case.point.arguments)
    spoken = [name for name in loss.results[1:] if case.got[names == name].any()]
    parameters = {loss.weights, "b"} if loss.has_bias else {loss.weights}
    return {"wrt": ",".join(spoken)} if parameters <= set(spoken) < set(loss.floating) else {}


def _other_calls(loss: Loss, ask: Asker) -> list[Changes]:
    """The forms, labels and choices of `wrt` in which results of the right shapes come back."""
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
    calls = [call for call in calls if _valid(loss, call)]
    fitting = ask.as_returned([replace(loss, **call) for call in calls])
    return [call for call, fits in zip(calls, fitting, strict=True) if fits][:4]


def _as_it_is(loss: Loss, ask: Asker, precision: Precision) -> Iterable[Changes]:
    return [{}]


def _other_criteria(loss: Loss, ask: Asker, precision: Precision) -> Iterable[Changes]:
    if loss.criterion == "fisher" or loss.has_targets:
        return []
    names = [name for name in NAMED if name != loss.criterion]
    alike = {"perceptron", "crammer-singer" if loss.classes else "hinge"}  # but for their margins
    if loss.criterion in alike:
        names = [name for name in names if name not in alike]
    # The default form goes with the criterion.
    form = loss.form or loss.forms[0]
    others: list[Changes] = [{"criterion": name} for name in names]
    return [
        other
        if _valid(loss, other) and replace(loss, **other).names == loss.names
        else other | {"form": form}
        for other in others
    ]


def _other_margins(loss: Loss, ask: Asker, precision: Precision) -> Iterable[Changes]:
    """Ever finer ladders close in on the margin at which the slope ends."""
    if loss.criterion not in NAMED or loss.has_targets or loss.weights not in loss.results:
        return []
    low, high, found = -16.0, 30.0, list[float]()
    while len(found) < 5 and len(set(found[1:])) == len(found[1:]):
        margins = np.r_[-64, np.linspace(low, high, RUNGS - 1)]
        point = ladder(loss, margins)
        (reply,) = ask([(loss, point)])
        if not isinstance(reply, Answer) or not np.isfinite(reply.numbers).all():
            break
        W = point.arguments[loss.weights]
        G = reply.numbers[loss.owners(point.arguments) == loss.weights].reshape(W.shape)
        W, G = (np.atleast_2d(x.T if loss.transposed or loss.on_scores else x) for x in (W, G))
        l2_part = 0 * W if loss.on_scores else W * G[0, RUNGS] / W[0, RUNGS]
        classes = loss.classes_of(point.arguments)
        noise = 8 * precision.unit * abs(l2_part) + 2 * precision.of_printing(G)
        own_class = classes if loss.classes else 0
        slopes, noise = (x[own_class, np.arange(RUNGS)] for x in (G - l2_part, noise))
        if not loss.classes:
            labels = classes if "y" in loss.names else point.arguments["Y"][:, -1]
            slopes = np.where(labels > 0, slopes, -slopes)
        level = abs(slopes[0]) / 2 if loss.criterion == "logistic" else noise
        first = int((slopes * np.sign(slopes[0]) <= level).argmax())
        if first < 2:
            break
        low, high = margins[first - 1 : first + 1].tolist()
        found.append(simplest((low + high) / 2, (high - low) * 0.51))
    likeliest = Counter(found).most_common()
    return [{"margin": margin} for margin, _ in likeliest if margin != loss.threshold]


def _factors(loss: Loss, ask: Asker, precision: Precision) -> Iterator[Changes]:
    """The results are linear in the scale and in each penalty, so least squares finds them."""
    small = generic(loss)
    if loss.criterion != "fisher":
        small.append(ladder(loss, np.arange(-47, 48, 2) / 16))
    replies = ask([(loss, point) for point in small])
    answers = [
        (p, reply) for p, reply in zip(small, replies, strict=True) if isinstance(reply, Answer)
    ]
    reductions = [loss.reduction, *(other for other in REDUCTIONS if other != loss.reduction)]
    for target, reduction in itertools.product(loss.readings, reductions):
        if not _valid(loss, {"reduction": reduction}):
            continue
        bare = replace(
            loss, scale=1, l2=0, penalty=None, reduction=reduction, negative_target=target
        )
        truths = [(p, reply.numbers, truth(bare, p, precision)) for p, reply in answers]
        cases = [Case(p, got, right) for p, got, right in truths if right]
        if len(cases) < 3:
            return
        if fit := next(_penalties(loss, cases, precision), None):
            found = {"reduction": reduction, **fit}
            yield {name: x for name, x in found.items() if x != getattr(loss, name)}


def _penalties(loss: Loss, cases: list[Case], precision: Precision) -> Iterator[Changes]:
    """The scales and penalties that explain these results, the declared kind first."""
    kinds = [[], *PENALTIES] if _valid(loss, {"penalty": "0"}) else [[]]
    for parts, bias in itertools.product(kinds, (loss.penalise_bias, not loss.penalise_bias)):
        other = replace(loss, penalise_bias=bias)
        # No weight is 0 at a generic point, so none is on a kink.
        used = [c for c in cases if c.point.where == GENERIC or not (parts or loss.penalty)]
        columns = [
            np.concatenate([_part(other, case.point, *part) for case in used])
            for part in [(2, 0), *parts]
        ]
        if loss.penalty and not parts:
            declared = [penalty(other, case.point.arguments, precision) for case in used]
            rest = [c._replace(got=c.got - x.expected) for c, x in zip(used, declared, strict=True)]
            room = np.concatenate([x.tolerance + abs(x.leeway()).max(axis=0) for x in declared])
            if fit := _fit(rest, columns, [loss.scale, loss.l2], precision, room):
                yield {"scale": fit[0], "l2": fit[1], "penalise_bias": bias}
        if fit := _fit(used, columns, [loss.scale, loss.l2, *[0] * len(parts)], precision):
            text = " + ".join(
                f"{c!r} * sum({'abs(w)' if p == 1 else 'w * w'}){' / n' * k}"
                for c, (p, k) in zip(fit[2:], parts, strict=True)
                if c
            )
            yield {"scale": fit[0], "l2": fit[1], "penalty": text or None, "penalise_bias": bias}


def _part(loss: Loss, point: Point, p: int, k: int) -> np.ndarray:
    return norm(loss, point.arguments, p) / len(point.arguments[loss.samples]) ** k


def _fit(
    cases: list[Case],
    penalties: list[np.ndarray],
    declared: list[float],
    precision: Precision,
    more_room: Any = 0,
) -> list[float]:
    """The scale, and the factor of each penalty. Nothing if none fit."""
    got = np.concatenate([case.got for case in cases])
    data = np.concatenate([case.truth.expected for case in cases])
    room = np.concatenate([c.truth.tolerance + abs(c.truth.leeway()).max(axis=0) for c in cases])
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
