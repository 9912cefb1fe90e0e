"""Judges the four perceptrons.

A target that follows a known rule on every input is judged by that rule. Any other is judged by
the properties that all versions share.
"""

from dataclasses import replace

import numpy as np

from . import _replay
from ._evidence import Evidence
from ._formulas import OTHER_METHODS
from ._measures import LEAST_PASSES, Measures
from ._perceptron_misprints import name_of_bug
from ._perceptron_properties import (
    BATCH_AS_SINGLE,
    FIXED_AS_VARIABLE,
    ONLY_REACHES,
    PER_FEATURE,
    SINGLE_AS_BATCH,
    STOPS_EARLY,
    check_separation,
    judge_properties,
)
from ._replay import Rule, Stop

FEWEST_PASSES = 5
AMPLE_PASSES = 100  # a cap of this many changes no answer here, so it is not a variant


def judge(evidence: Evidence) -> None:
    variable = evidence.method == "variable-step-perceptron"
    plain = evidence.weights("plain")
    if plain and not any(a.any() for _, a in plain):
        name = "a variable step from zero with no margin never moves"
        name = name if variable else "never updates: from a zero start a score of 0 is a mistake"
        evidence.fail("separates", plain[0][0], "Every weight stays 0.", name)
        return
    if other := evidence.first_match(plain, OTHER_METHODS):
        wrong = [c for c, a in plain if not evidence.separates(c, a)] or [plain[0][0]]
        evidence.fail("rule", wrong[0], "These are another method's weights.", other)
        return
    found = None
    if not evidence.differ("cloud-3", "cloud-3-again"):
        found = _replay.search(_replay.variable_rules(evidence), evidence) if variable else None
        found = found or _replay.search(_replay.fixed_rules(evidence), evidence)
    if found:
        _judge_rule(evidence, *found)
        if not evidence.failures:
            check_separation(evidence, Measures(evidence), {stop.case for stop in found[1]})
    elif not variable and (scaling := _replay.inner_scaling(evidence)):
        evidence.note("scaling", scaling)
        for check in ("rule", "replay", "separates"):
            evidence.ran(check, sum(len(case.t) >= 8 for case, _ in plain))
    else:
        evidence.skipped["replay"] = "it follows no known rule step for step"
        judge_properties(evidence)
    vague = [f for f in evidence.failures if f.name in (None, STOPS_EARLY) and f.check != "answers"]
    if vague and (misprint := name_of_bug(evidence)):
        evidence.failures = [
            replace(f, name=misprint) if f in vague else f for f in evidence.failures
        ]


def _judge_rule(evidence: Evidence, rule: Rule, stops: list[Stop]) -> None:
    evidence.ran("replay", len(stops))
    _describe(evidence, rule, stops)
    stops = sorted(stops, key=lambda stop: stop.case.size)
    if name := _wrong_rule(evidence.method, rule):
        usual = _usual(evidence.method)
        telling = [
            stop.case
            for stop in stops
            if not evidence.precision.along(
                np.array(stop.at.a), np.array(list(usual.path(stop.case))[-1].a)
            )
        ]
        message = "Every answer follows a rule that is not this method's."
        evidence.fail("rule", (telling or [stops[0].case])[0], message, name)
        return
    evidence.ran("rule", len(stops))

    # Whatever its cap counts, it is no less than the longest run seen.
    longest = [
        max(getattr(s.earliest, u) for s in stops) for u in ("passes", "corrections", "visits")
    ]
    cap = _replay.cap(stops)
    floor = FEWEST_PASSES if cap else LEAST_PASSES - 1

    def had_time(end: _replay.Point) -> bool:
        needed = (end.passes, end.corrections, end.visits)
        return all(k <= most for k, most in zip(needed, longest, strict=True))

    for case, at, end, _ in stops:
        if evidence.separates(case, np.array(at.a)):
            evidence.ran("separates", 1)
        elif (case.Y @ end.a).min() > 0 and (had_time(end) or end.passes <= floor):
            message = f"It stops after {at.corrections} corrections; {end.corrections} separate it."
            evidence.fail("separates", case, message, STOPS_EARLY)
            return
    for case in evidence.having("plain"):
        if evidence.answers[case.id].fault:
            end = list(rule.path(case))[-1]
            if evidence.separates(case, np.array(end.a)) and had_time(end):
                evidence.fail("separates", case, "It gives up on separable data.", STOPS_EARLY)
                return
    if all(stop.at is stop.end for stop in stops):
        return
    if cap:
        ample = cap[0] >= AMPLE_PASSES and cap[1] == "passes"
        evidence.note("cap", f"about {cap[0]} {cap[1]}", usual=ample)
    else:
        evidence.note("stop", "may return earlier weights than the last, as a pocket does")


def _usual(method: str) -> Rule:
    if method == "variable-step-perceptron":
        return Rule(margin=1.0, step="relax", until="separated")
    return Rule("batch" if method == "batch-perceptron" else "cyclic")


def _wrong_rule(method: str, rule: Rule) -> str | None:
    if rule.bias_step == "d":
        return PER_FEATURE
    if method == "batch-perceptron":
        return None if "batch" in rule.order else SINGLE_AS_BATCH
    if method != "variable-step-perceptron":
        return BATCH_AS_SINGLE if "batch" in rule.order else None
    if rule.step == "relax" and rule.margin == 0 and rule.rate <= 1:
        return ONLY_REACHES
    if rule.step == "relax" and rule.rate > 2:
        return "a factor above 2 overshoots"
    return {
        "fixed": None if rule.decay else FIXED_AS_VARIABLE,
        "length": "the step is divided by the sample's length, not by its square",
        "no bias": "the step's divisor leaves out the bias's 1",
    }.get(rule.step)


def _describe(evidence: Evidence, rule: Rule, stops: list[Stop]) -> None:
    variable = evidence.method == "variable-step-perceptron"
    usual = _usual(evidence.method)
    if isinstance(rule.start, str):
        start = "the first sample"
    else:
        start = f"every weight {rule.start[0]:g}, the bias {rule.start[1]:g}"
    bias_step = f"{rule.bias_step} times the rate" if rule.bias_step != 1 else "the rate"
    words = {
        "order": _replay.ORDERS[rule.order],
        "start": "zeros" if rule.start == (0, 0) else start,
        "rate": f"{rule.rate:g}",
        "margin": f"{rule.margin:g}",
        "bias_step": bias_step if rule.bias_step else "none: the boundary meets the origin",
    }
    if rule.step == "fixed":
        words |= {"tie": _replay.TIES[rule.tie], "decay": _replay.DECAYS[rule.decay]}
    if variable:
        words["step"] = {
            "absolute": "the least whole multiple that corrects the sample",
            "fixed": "set by a schedule",
        }.get(rule.step, "in proportion to the shortfall from the margin")
        words["until"] = {
            "separated": "every sample is on its own side",
            "clean": "every sample reaches the margin",
            "mistakes": "every sample is on its own side, correcting only mistakes",
        }[rule.until]
    for topic, text in words.items():
        is_usual = getattr(rule, topic) == getattr(usual, topic)
        evidence.note(topic.replace("_", " "), text, usual=is_usual)
    if not rule.bias_step and not evidence.has_no_bias("plain"):
        message = "The bias keeps its starting value, whatever the data."
        evidence.fail("rule", stops[0].case, message, "the bias is never updated")
    answers = evidence.answers
    evidence.note_rounding((answers[s.case.id].a, np.array(s.at.a)) for s in stops)  # type: ignore[misc]
