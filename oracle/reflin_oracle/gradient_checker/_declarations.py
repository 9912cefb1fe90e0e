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
from ._loss import Loss
from ._margin_loss import NAMED
from ._points import RUNGS, Point, generic, ladder
from ._precision import FORMATS, Precision
from ._trial import Case, Declared, Trial, run
from ._truth import penalty, truth

Changes = dict[str, Any]
MOST_TRIALS = 6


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
    wirings: list[Changes] = [
        form | labels
        for form in forms
        for labels in ({}, {"labels": "pm1" if loss.labels == "01" else "01"})
        if _valid(loss, form | labels)
    ]
    for variants in _as_it_is, _other_criteria, _other_margins:
        for wiring in wirings:
            for variant in variants(replace(loss, **wiring), ask, precision):
                if _valid(loss, changes := wiring | variant):
                    for factors in _factors(replace(loss, **changes), ask, precision):
                        yield changes | factors
    if precision.name == "float64" and not declared.precision and _slightly_wrong(trial):
        yield {"precision": "float32"}


def _valid(loss: Loss, changes: Changes) -> bool:
    try:
        replace(loss, **changes)
    except ValueError:
        return False
    return True


def _slightly_wrong(trial: Trial) -> bool:
    coarser = FORMATS["float32"].unit / trial.precision.unit
    errors = [(abs(c.got - c.truth.expected), c.truth) for c in trial.wrong if not c.truth.kinks]
    return bool(errors) and all((e <= coarser * right.tolerance).all() for e, right in errors)


def _without_silent_arguments(trial: Trial) -> Changes:
    """A backward pass may leave out the data's gradient on purpose."""
    loss, case = trial.loss, trial.cases[0]
    names = loss.owners(case.point.arguments)
    spoken = [name for name in loss.results[1:] if case.got[names == name].any()]
    parameters = {loss.weights, "b"} if loss.has_bias else {loss.weights}
    return {"wrt": ",".join(spoken)} if parameters <= set(spoken) < set(loss.floating) else {}


def _other_calls(loss: Loss, ask: Asker) -> list[Changes]:
    """The forms, and choices of `wrt`, in which results of the right shapes come back."""
    forms = [form.split(",") for form in loss.forms if not (loss.classes and form[0] == "w")]
    calls: list[Changes] = [
        {"form": ",".join(order)} for form in forms for order in itertools.permutations(form)
    ]
    if not loss.autodiff:
        chosen = (wrt for k in (1, 2, 3) for wrt in itertools.permutations(loss.floating, k))
        calls += [{"wrt": ",".join(wrt)} for wrt in chosen]
    calls = [call for call in calls if _valid(loss, call)]
    losses = [replace(loss, **call) for call in calls]
    replies = ask([(other, generic(other)[0]) for other in losses])
    return [c for c, reply in zip(calls, replies, strict=True) if isinstance(reply, Answer)][:4]


def _as_it_is(loss: Loss, ask: Asker, precision: Precision) -> Iterable[Changes]:
    return [{}]


def _other_criteria(loss: Loss, ask: Asker, precision: Precision) -> Iterable[Changes]:
    if loss.criterion == "fisher" or loss.has_targets:
        return []
    names = [name for name in NAMED if name != loss.criterion]
    if loss.criterion in ("perceptron", "hinge"):  # they differ by their margin alone
        names = [name for name in names if name not in ("perceptron", "hinge")]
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
        W, G = (x.T if loss.transposed else np.atleast_2d(x) for x in (W, G))
        l2_part = W * G[0, RUNGS] / W[0, RUNGS]
        own_class = point.arguments["y"] if loss.classes else 0
        noise = 8 * precision.unit * abs(l2_part) + 2 * precision.of_printing(G)
        slopes, noise = (x[own_class, np.arange(RUNGS)] for x in (G - l2_part, noise))
        if not loss.classes:
            labels = point.arguments["y"] if "y" in loss.names else point.arguments["Y"][:, -1]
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
    """The results are linear in scale and l2, so least squares finds both."""
    small = generic(loss)
    if loss.criterion != "fisher":
        small.append(ladder(loss, np.arange(-47, 48, 2) / 16))
    replies = ask([(loss, point) for point in small])
    answers = [
        (p, reply) for p, reply in zip(small, replies, strict=True) if isinstance(reply, Answer)
    ]
    reductions = [loss.reduction, *({"sum", "mean"} - {loss.reduction})]
    for target, reduction in itertools.product(loss.readings, reductions):
        if not _valid(loss, {"reduction": reduction}):
            continue
        bare = replace(loss, scale=1, l2=0, reduction=reduction, negative_target=target)
        truths = [(p, reply.numbers, truth(bare, p, precision)) for p, reply in answers]
        cases = [Case(p, got, right) for p, got, right in truths if right]
        if len(cases) < 3:
            return
        for penalise in loss.penalise_bias, not loss.penalise_bias:
            if fit := _fit(replace(loss, penalise_bias=penalise), cases, precision):
                found = {"reduction": reduction, **fit, "penalise_bias": penalise}
                yield {name: x for name, x in found.items() if x != getattr(loss, name)}
                break


def _fit(loss: Loss, cases: list[Case], precision: Precision) -> Changes:
    got = np.concatenate([case.got for case in cases])
    data = np.concatenate([case.truth.expected for case in cases])
    decay = np.concatenate([penalty(loss, case.point.arguments) for case in cases])
    room = np.concatenate([c.truth.tolerance + abs(c.truth.leeway()).max(axis=0) for c in cases])
    if not np.isfinite(got).all() or not data.any() or not got.any():
        return {}
    extra = precision.of_printing(got) + 6 * precision.unit * abs(got)
    noise = room * abs(got).sum() / abs(data).sum() + extra
    noise += 1e-6 * noise.mean()
    solve = np.linalg.pinv(np.c_[data, decay] / noise[:, None])
    scale, l2 = (solve @ (got / noise)).tolist()
    # The declared numbers if they will do, and otherwise the shortest that will.
    doubts = abs(solve).sum(axis=1)
    for part in 1, 1 / 8, 1 / 64:
        c, k = (
            old if abs(old - x) <= part * doubt else simplest(x, part * doubt)
            for old, x, doubt in zip((loss.scale, loss.l2), (scale, l2), doubts, strict=True)
        )
        if c and (abs(got - c * data - k * decay) <= abs(c) * room + extra).all():
            return {"scale": c, "l2": k}
    return {}
