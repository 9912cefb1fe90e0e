"""The perceptron's conventions: those that are measured, those that are tried, and their words."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from decimal import ROUND_DOWN, Context
from itertools import product

import numpy as np

from ...textbook._misprints import Misprint
from ...textbook._rule import Conventions
from .._case import Case
from .._precision import roundings
from .._replay import AMPLE_PASSES, Replay, Search
from .._spec import Version
from ._paths import MOST_PASSES, TIES, Model, Start, bias_step_words
from ._traits import Traits, counts

RELAXATION = Conventions(margin=1, step="relax", until="separated")
ORDERS = {
    "cyclic": "the rows in order",
    "restart": "back to the first row after each correction",
    "backwards": "the rows from last to first",
    "worst": "the worst mistake first",
    "batch": "all mistakes at once",
    "batch/n": "all mistakes at once, divided by the number of samples",
    "batch/M": "all mistakes at once, divided by their number",
}
DECAYS = {"": "fixed", "correction": "over k at the k-th correction", "pass": "over k in pass k"}
RELAXES = "in proportion to the shortfall from the margin"
ENDS = {
    "separated": "every sample is on its own side",
    "clean": "every sample reaches the margin",
    "mistakes": "every sample is on its own side, correcting only mistakes",
}


def _fixed_steps(traits: Traits, search: Search, start: Start, batch: bool) -> Iterator[Model]:
    """The rate, the bias step and the margin are measured. The rest is tried, the usual first."""
    firsts, opposed = ([c for c, _ in traits.evidence.weights(x)] for x in ("probe", "opposed"))
    orders = [order for order in ORDERS if order.startswith("batch") == batch]
    steps, plausible = traits.bias_steps(start), []
    passes = MOST_PASSES if steps[0][0] else AMPLE_PASSES + 1  # with no bias it seldom ends
    for order, (tie, by_first_label), measured in product(orders, TIES, traits.rates(start)):
        # What one correction adds is halved at a tie, or divided by a batch's two rows.
        for rate in [measured, *[2 * measured] * (tie == "half" or "/" in order)]:
            first = Model(Conventions(rate, 0, order, tie), start, steps[-1], by_first_label)
            if not search.allows(first, firsts[::-1]):
                continue  # one step settles these, so they show its order and its ties alone
            for decay, step in product(DECAYS, steps):
                rule = replace(first.rule, decay=decay)
                yield (model := first._replace(rule=rule, bias_step=step, passes=passes))
                plausible += [model] * (tie == "mistake" and search.allows(model, opposed))
    # No margin shows on long samples. It is at most the least that a finished run is left with.
    least = sorted(m for c, a in traits.evidence.weights("plain") if (m := (c.Y @ a).min()) > 0)
    below = (Context(k, ROUND_DOWN).create_decimal(m) for m in least[:3] for k in (1, 2))
    margins = dict.fromkeys([*map(float, below), *(10.0 ** np.floor(np.log10(least[:1])))])
    for margin, model, tie in product(margins, plausible, ("mistake", "right")):
        if margin > model.rule.rate / 20:  # a smaller one would only mimic the target's rounding
            yield model._replace(rule=replace(model.rule, margin=margin, tie=tie))


def _relaxations(traits: Traits, start: Start) -> Iterator[Model]:
    """Two rows that are corrected once each, in turn, gain λ(m − score): two equations."""
    rules, bias = [RELAXATION], float(traits.evidence.has_bias())
    pairs = [p for p in traits.evidence.weights("plain", fresh=False) if len(p[0].t) == 2]
    for case, a in sorted(pairs, key=lambda pair: -pair[0].X.shape[1])[:4]:
        origin = start.of(case, traits.evidence.answers[case])
        if origin is not None and (k := counts(case, a - origin, traits.precision, 0, bias)):
            moves = case.Y * np.append(np.ones(case.X.shape[1]), bias)
            scores = case.Y[0] @ origin, case.Y[1] @ (origin + k.c[0] * moves[0])
            gains = k.c * (moves**2).sum(axis=1)
            factor = (gains[0] - gains[1]) / (scores[1] - scores[0])
            (rate,), (margin,) = (
                roundings(x, [3]) for x in (factor, gains[0] / factor + scores[0])
            )
            if 0 < rate <= 2 and (margin > 1e-4 or (rate > 1 and margin > -1e-4)):
                rules.append(replace(RELAXATION, rate=rate, margin=margin * (margin > 1e-4)))
    for rule, order, until in product(dict.fromkeys(rules), ("cyclic", "restart"), ENDS):
        yield Model(replace(rule, order=order, until=until), start, (bias, ""), passes=AMPLE_PASSES)


def _probes(traits: Traits) -> list[Case]:
    probes = [c for c, _ in traits.pairs if not c.fresh and c.role not in ("counter", "slow")]
    return sorted(probes, key=lambda case: (case.role not in ("opposed", "probe"), case.size))


def replayed(traits: Traits, usual: Conventions, may_be: Callable[[Start], bool]) -> Replay | None:
    search = Search(traits.evidence, _probes(traits), traits.is_unit)
    for k, start in enumerate(traits.starts()):
        models = _fixed_steps(traits, search, start, usual.order == "batch")
        models = models if usual.step == "fixed" else _relaxations(traits, start)
        if (not k or may_be(start)) and (found := search.best(models)):
            return found
    return None


def describe(version: Version, traits: Traits, replay: Replay, usual: Conventions) -> None:
    model, rule = replay.model, replay.model.rule
    words = {"order": ORDERS[rule.order], "margin": f"{rule.margin:g}", "rate": f"{rule.rate:g}"}
    if usual.step != "fixed":
        words |= {"step": RELAXES, "until": ENDS[rule.until]}
    else:
        words["decay"], ties = DECAYS[rule.decay], []
        for tie, by_first_label in TIES:
            other = model._replace(rule=replace(rule, tie=tie), by_first_label=by_first_label)
            rival = Replay(traits.evidence, other, replay.rescaled)
            if other == model or (rival.follows(_probes(traits)) and rival.is_as_good_as(replay)):
                ties.append(TIES[tie, by_first_label])
        if len(ties) > 1:  # the answers do not show it, so a tie on a later input proves nothing
            replay.margins = np.nextafter(replay.margins[0], -np.inf), replay.margins[1]
        if len(ties) == 1 or TIES["mistake", False] not in ties:
            words["tie"] = ties[0] if len(ties) == 1 else "a score of 0 is not always a mistake"
    if replay.rescaled:
        del words["rate"]
        version.note("scale", "the weights come back with unit length")
    for topic, text in words.items():
        version.note(topic, text, usual=getattr(rule, topic) == getattr(usual, topic))
    if model.bias_step[0]:
        version.note(
            "bias step", bias_step_words(*model.bias_step), usual=model.bias_step == (1, "")
        )
    version.note("start", model.start.words, usual=model.start.words == "zeros")
    replay.describe_cap(version)
    stops = [(a, replay.stops.get(c)) for c, a in traits.pairs if not (c.fresh or replay.rescaled)]
    version.note_rounding((a, stop.state) for a, stop in stops if stop)


def misprinted(
    traits: Traits, usual: Conventions, misprints: Mapping[str, Misprint]
) -> tuple[str, Case] | None:
    """A wrong rule that gives its answers, with an input on which the right one does not."""
    probes = [case for case in _probes(traits) if case.role in ("plain", "blocks")]
    probes, start = [case for case in probes if len(case.t) <= 20][::2], next(traits.starts(), None)
    if start is None:
        return None
    from_zero, is_fixed = start.words == "zeros", usual.step == "fixed"
    rule = replace(usual, rate=traits.rates(start)[0]) if is_fixed else usual
    ties = ("mistake", "positive", "negative") if is_fixed and from_zero else ("mistake",)
    rights = [Model(replace(rule, tie=tie), start) for tie in ties]
    replays = [Replay(traits.evidence, model, from_zero) for model in rights]
    told = [case for case in probes if all(replay.is_on(case) is False for replay in replays)]
    for right, (name, misprint) in product(rights, misprints.items()) if len(told) >= 3 else ():
        wrong = Replay(traits.evidence, right._replace(misprint=misprint), from_zero)
        if wrong.follows(probes, spare=0):
            return name, min(told, key=lambda case: case.size)
    return None


def first_off_the_path(version: Version, usual: Conventions, case: Case) -> str:
    """For a trace of whole passes, in which no single step can be judged."""
    answer = version.evidence.answers.get(case) or version.evidence.ask(case)
    states = np.empty(0) if answer.trace is None else answer.trace
    k = Replay(version.evidence, Model(usual)).parting(case, answer, states)
    return "" if k is None else f"Entry {k + 1} of its trace is the first off reflin's own path."
