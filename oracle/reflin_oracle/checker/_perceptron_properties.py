"""What every perceptron does: its corrections add samples, and enough of them separate the data."""

import numpy as np

from ._cases import LARGE, Case
from ._evidence import Evidence
from ._measures import Measures

ONLY_REACHES = "with no margin and a factor of at most 1, a correction only reaches the boundary"
STOPS_EARLY = "stops before it separates"
BATCH_AS_SINGLE = "the batch rule under a single-sample name"
SINGLE_AS_BATCH = "the single-sample rule under the batch name"
PER_FEATURE = "the bias is updated once per feature"
FIXED_AS_VARIABLE = "a fixed increment under the variable step's name"
UNSEPARATED = "The data is separable, but these weights put a sample on the wrong side."


def judge_properties(evidence: Evidence) -> None:
    measures = Measures(evidence)
    check_separation(evidence, measures, set())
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


def check_separation(evidence: Evidence, measures: Measures, replayed: set[Case]) -> None:
    for case in evidence.having("plain", "probe", "opposed"):
        a = evidence.answers[case.id].a
        if case in replayed:
            continue
        if a is not None and evidence.separates(case, a):
            evidence.ran("separates", 1)
        elif a is not None and not a.any() and measures.noise:
            continue  # rounded away, or a strict test has come to rest on zero
        elif a is None and case.role != "plain":
            continue
        elif a is not None and len(case.t) == 2 and measures.stopped_early():
            message = f"{UNSEPARATED} No cap explains so few corrections."
            evidence.fail("separates", case, message, STOPS_EARLY)
            return
        elif measures.should_separate(case):
            message = "It gives up on separable data." if a is None else UNSEPARATED
            brief = measures.steady and not measures.even
            evidence.fail("separates", case, message, STOPS_EARLY if brief else None)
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
    both_classes = len({np.sign(a[-1]) for (_, a), _ in measures.bias_steps}) > 1
    if both_classes and measures.bias_step is not None and measures.bias_step < 0:
        message = "A correction moves the bias against the sample's class."
        evidence.fail("rule", measures.bias_steps[0][0][0], message)
    ratios = measures.step_ratios
    rows_in_order = all((y == c.Y[0]).all() for c, _, y, _ in measures.corrections)
    in_order = rows_in_order and not measures.random and not measures.spread
    if in_order and len(ratios) == 2 and all(1.0005 < ratio < 1.9 for ratio in ratios):
        message = "Both rows need one correction, but the first has shrunk by the end."
        evidence.fail("rule", evidence.having("opposed")[0], message, "the weights decay")


def _check_whole_counts(evidence: Evidence, measures: Measures) -> None:
    """From zero, at a fixed rate, the weights are a sum of whole numbers of samples."""
    rate = measures.rate
    if not rate or measures.spread or measures.batch or not measures.even:
        return

    rate *= min([1.0, *measures.step_ratios])  # the first "correction" may be a starting sample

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
        evidence.fail("rule", on_boundary[0][0], "A sample is left on the boundary.", ONLY_REACHES)
    message = "The weights grow without bound, though no valid step moves away from a solution."
    evidence.require("rule", plain, lambda _, a: np.abs(a).max() < 1e12, message)
    scores = [np.abs(c.Y @ a).max() for c, a in plain]
    typical = max(float(np.median(scores or [0])), evidence.precision.absolute * LARGE)
    longest = 1e3 * (typical + measures.noise * LARGE)
    sizes = [size for *_, size in measures.corrections]
    scheduled = (
        measures.step_ratios and not measures.even and sizes and np.ptp(sizes) < min(sizes) / 10
    )
    if not scheduled:
        evidence.require(
            "rule",
            evidence.weights("probe"),
            lambda case, a: np.abs(case.Y @ a).max() <= longest,
            "The scores grow with the samples' length, so the step is not divided by its square.",
            FIXED_AS_VARIABLE if measures.even else None,
        )
    if not measures.spread and not scheduled:
        evidence.require(
            "rule",
            measures.moved,
            lambda case, a: np.abs(case.Y @ a).max() >= float(np.median(scores or [0])) / 1e3,
            "The scores shrink with the samples' length, so the step falls short of the margin.",
        )
    forwards = evidence.named("cloud-3")
    reversals = ("cloud-0", "cloud-3", "long")
    ordered = measures.random or any(evidence.differ(c, f"{c}-backwards") for c in reversals)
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
