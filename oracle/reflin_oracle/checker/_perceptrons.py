"""Judges the four perceptrons.

A target that follows a known rule on every input is judged by that rule. Any other is judged by
what all versions share: corrections add samples, and enough of them separate separable data.
"""

from dataclasses import replace

import numpy as np

from . import _replay
from ._cases import LARGE, Case
from ._evidence import Evidence
from ._formulas import OTHER_METHODS
from ._measures import LEAST_PASSES, Measures
from ._perceptron_misprints import name_of_bug
from ._replay import Rule, Stop

STOPS_EARLY = "stops before it separates"
BATCH_AS_SINGLE = "the batch rule under a single-sample name"
SINGLE_AS_BATCH = "the single-sample rule under the batch name"
PER_FEATURE = "the bias is updated once per feature"
FIXED_AS_VARIABLE = "a fixed increment under the variable step's name"
UNSEPARATED = "The data is separable, but these weights put a sample on the wrong side."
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
            _check_separation(evidence, Measures(evidence), {stop.case for stop in found[1]})
    elif not variable and (scaling := _replay.inner_scaling(evidence)):
        evidence.note("scaling", scaling)
        for check in ("rule", "replay", "separates"):
            evidence.ran(check, sum(len(case.t) >= 8 for case, _ in plain))
    else:
        evidence.skipped["replay"] = "it follows no known rule step for step"
        _judge_properties(evidence)
    if any(failure.name is None for failure in evidence.failures):
        name = name_of_bug(evidence)
        evidence.failures = [replace(f, name=f.name or name) for f in evidence.failures]


def _judge_rule(evidence: Evidence, rule: Rule, stops: list[Stop]) -> None:
    evidence.ran("replay", len(stops))
    _describe(evidence, rule, stops)
    stops = sorted(stops, key=lambda stop: stop.case.size)
    if name := _wrong_rule(evidence.method, rule):
        usual = Rule("batch" if "batch" in evidence.method else "cyclic")
        if "variable" in evidence.method:
            usual = Rule(margin=1.0, step="relax", until="separated")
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
    longest = [max(getattr(s.at, u) for s in stops) for u in ("passes", "corrections", "visits")]
    cap = _replay.cap(stops)
    floor = FEWEST_PASSES if cap else LEAST_PASSES - 1

    def had_time(end: _replay.Point) -> bool:
        needed = (end.passes, end.corrections, end.visits)
        return all(k <= most for k, most in zip(needed, longest, strict=True))

    for case, at, end in stops:
        if evidence.separates(case, np.array(at.a)):
            evidence.ran("separates", 1)
        elif evidence.separates(case, np.array(end.a)) and (had_time(end) or end.passes <= floor):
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


def _wrong_rule(method: str, rule: Rule) -> str | None:
    if method == "batch-perceptron":
        return None if "batch" in rule.order else SINGLE_AS_BATCH
    if method != "variable-step-perceptron":
        return BATCH_AS_SINGLE if "batch" in rule.order else None
    if rule.step == "relax" and rule.margin == 0 and rule.rate <= 1:
        return "with no margin and a factor of at most 1, a correction only reaches the boundary"
    if rule.step == "relax" and rule.rate > 2:
        return "a factor above 2 overshoots"
    return {
        "fixed": None if rule.decay else FIXED_AS_VARIABLE,
        "length": "the step is divided by the sample's length, not by its square",
        "no bias": "the step's divisor leaves out the bias's 1",
    }.get(rule.step)


def _describe(evidence: Evidence, rule: Rule, stops: list[Stop]) -> None:
    variable = evidence.method == "variable-step-perceptron"
    usual = Rule("batch" if "batch" in evidence.method else "cyclic")
    if variable:
        usual = Rule(margin=1.0, step="relax", until="separated")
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


def _judge_properties(evidence: Evidence) -> None:
    measures = Measures(evidence)
    _check_separation(evidence, measures, set())
    if not measures.moved and evidence.method != "variable-step-perceptron":
        probes = evidence.having("probe")
        if any(evidence.answers[case.id].fault in (None, "nan") for case in probes):
            message = "On long samples the weights are no sum of samples."
            evidence.fail("rule", probes[0], message)
    elif evidence.method == "variable-step-perceptron":
        _check_variable_step(evidence, measures)
    else:
        _check_corrections(evidence, measures)
        _check_whole_counts(evidence, measures)
    _describe_measures(evidence, measures)


def _check_separation(evidence: Evidence, measures: Measures, replayed: set[Case]) -> None:
    for case in evidence.having("plain", "probe", "opposed"):
        a = evidence.answers[case.id].a
        if case in replayed:
            continue
        if a is not None and evidence.separates(case, a):
            evidence.ran("separates", 1)
        elif a is not None and not a.any() and evidence.precision.absolute:
            continue  # rounded away
        elif a is None and case.role != "plain":
            continue
        elif a is not None and measures.stopped_early(case, a):
            message = f"{UNSEPARATED} No cap explains so few corrections."
            evidence.fail("separates", case, message, name_of_bug(evidence) or STOPS_EARLY)
            return
        elif measures.should_separate(case):
            message = "It gives up on separable data." if a is None else UNSEPARATED
            evidence.fail("separates", case, message)
            return


def _check_corrections(evidence: Evidence, measures: Measures) -> None:
    other = Measures(evidence)
    other.batch = not measures.batch
    explained = {case for case, *_ in measures.corrections}
    for case, a in measures.moved:
        if case in explained:
            evidence.ran("rule", 1)
        elif np.abs(a).max() > 1 and any(measures.multiple(a, y) for y in other.sums(case)):
            name = SINGLE_AS_BATCH if measures.batch else BATCH_AS_SINGLE
            evidence.fail("rule", case, "The first correction adds the wrong samples.", name)
            return
        elif not measures.large_bias_step:
            message = "One correction settles this input, but the weights are no multiple of one."
            evidence.fail("rule", case, message)
            return

    def sizes(length: float) -> list[float]:
        found = measures.corrections
        return [size for c, _, _, size in found if length <= np.abs(c.X).max() < 2 * length]

    if sizes(LARGE) and sizes(LARGE / 4) and max(sizes(LARGE)) < min(sizes(LARGE / 4)) / 7:
        message = "Longer samples give shorter weights, so the increment is not fixed."
        evidence.fail("rule", measures.moved[0][0], message, "a variable step under this name")
    by_width = {
        d: [step for (c, _), step in measures.bias_steps if c.X.shape[1] == d] for d in (2, 3)
    }
    if all(steps and np.allclose(np.abs(steps), d, 0.1) for d, steps in by_width.items()):
        message = "The bias step grows with the number of features."
        evidence.fail("rule", measures.bias_steps[0][0][0], message, PER_FEATURE)
    if measures.bias_step is not None and measures.bias_step < 0:
        message = "A correction moves the bias against the sample's class."
        evidence.fail("rule", measures.bias_steps[0][0][0], message)
    ratios = measures.step_ratios
    rows_in_order = all((y == c.Y[0]).all() for c, _, y, _ in measures.corrections)
    if len(ratios) == 2 and rows_in_order and not measures.random and not measures.spread:
        if all(1.0005 < ratio < 1.9 for ratio in ratios):
            message = "Both rows need one correction, but the first has shrunk by the end."
            evidence.fail("rule", evidence.having("opposed")[0], message, "the weights decay")


def _check_whole_counts(evidence: Evidence, measures: Measures) -> None:
    """From zero, at a fixed rate, the weights are a sum of whole numbers of samples."""
    rate = measures.rate
    if not rate or measures.spread or measures.batch or not measures.even:
        return
    if max(measures.counts[2]) < 2.5:  # too few corrections to show that the rate stays fixed
        return

    def whole(case: Case, a: np.ndarray) -> bool:
        inverse = np.linalg.pinv(case.Y[:, :-1].T)
        counts = inverse @ a[:-1] / rate
        slack = 0.01 + np.abs(inverse).sum(axis=1) * evidence.precision.slack(a) / rate
        return bool((np.abs(counts - np.maximum(np.round(counts), 0)) <= slack).all())

    pairs = [(c, a) for c, a in evidence.weights("plain") if np.linalg.matrix_rank(c.X) == len(c.t)]
    message = "The rate is fixed, yet the weights are no sum of whole numbers of samples."
    evidence.require("rule", pairs, whole, message)


def _check_variable_step(evidence: Evidence, measures: Measures) -> None:
    plain = evidence.weights("plain")
    on_boundary = [
        (c, a) for c, a in plain if abs((c.Y @ a).min()) < 1e-6 * np.abs(a).max(initial=1e-300)
    ]
    if len(on_boundary) > len(plain) / 3:
        name = _wrong_rule(evidence.method, Rule(step="relax"))
        evidence.fail("rule", on_boundary[0][0], "A sample is left on the boundary.", name)
    scores = [np.abs(c.Y @ a).max() for c, a in plain]
    typical = max(float(np.median(scores or [0])), evidence.precision.absolute * LARGE)
    longest = 1e3 * (typical + measures.noise * LARGE)
    decays = measures.step_ratios and not measures.even and measures.rate
    decays = decays and max(size for *_, size in measures.corrections) < 1.1 * measures.rate
    if not decays:
        evidence.require(
            "rule",
            evidence.weights("probe"),
            lambda case, a: np.abs(case.Y @ a).max() <= longest,
            "The scores grow with the samples' length, so the step is not divided by its square.",
            FIXED_AS_VARIABLE if measures.even else None,
        )
    forwards = evidence.named("cloud-3")
    ordered = measures.random or evidence.differ("cloud-3", "cloud-3-backwards")
    if forwards and not ordered and not measures.spread:
        message = "Reversing the rows changes nothing, so it does not correct one sample at a time."
        evidence.fail("rule", forwards[0], message)


def _describe_measures(evidence: Evidence, measures: Measures) -> None:
    evidence.note("path", "differs from run to run" if measures.random else "fits no known rule")
    evidence.note("start", "not zeros" if measures.spread else "zeros")
    if evidence.has_no_bias("plain"):
        evidence.note("bias step", "none: the boundary meets the origin")
    if evidence.method == "variable-step-perceptron":
        return
    if measures.even and measures.rate:
        evidence.note("rate", f"{measures.rate:.3g}")
        if not measures.batch and not measures.spread:
            evidence.note("order", "shuffled, or another order than the rows'")
        if measures.bias_step:
            evidence.note("bias step", f"about {measures.bias_step:.2g} times the rate")
    elif measures.step_ratios:
        evidence.note("rate", "the steps vary in size, or the weights are averaged or rescaled")
