"""Verdicts that are easy to get wrong, in real child processes."""

import numpy as np
import pytest

from checker import subjects
from checker.support import sampled
from reflin_oracle import check

P, G, H, F = "perceptron", "least-squares-descent", "ho-kashyap", "fisher"
# The method, the verdict, and words of the report.
EXPECTED = {
    "CutsAtZero": (F, "bug", "There is no threshold"),
    "random_start_bias_backwards": (P, "bug", ""),
    "random_start_one_pass": (P, "bug", "Stops before it separates"),
    "wrong_root_on_overlap": (F, "bug", "changes when the data is shifted"),
    "lms_renormalised": (G, "bug", ""),
    "descent_centres_and_forgets": (G, "bug", "the bias is not moved back"),
    "ScatterCountsOffByOne": (F, "variant", "Only two classes were tried"),
    "update_drops_the_tail": (P, "bug", ""),
    "descent_on_32_rows": (G, "bug", "sample is left out"),
    "three_conjugate_steps": (F, "bug", ""),
    "kashyap_abs_from_random_b": (H, "bug", "b rises by |e|"),
    "shuffled_and_standardised": (P, "variant", "standardises the features"),
    "start_on_first_axis": (P, "variant", "Confirmed by replaying"),
    "batch_start_already_right": ("batch-perceptron", "variant", "over k"),
    "NeedsSignedLabels": (P, "variant", "It has no cap"),
    "ridge_chosen_per_input": ("least-squares", "variant", "ridge: chosen from the data"),
    "capped_but_slow": (P, "inconclusive", "raise the timeout"),
    "uncapped": (P, "variant", "It has no cap"),
    "kashyap_weights_at_cap": (H, "variant", "weights that claim nothing"),
    "kashyap_nothing_at_cap": (H, "variant", "its refusal proves nothing"),
    "crash_called_a_refusal": (H, "bug", "It raises IndexError"),
    "elementwise_inverse_of_covariances": (F, "bug", "element by element"),
    "overwrites_instead_of_adding": (P, "bug", ""),
    "refuses_below_a_tolerance": (H, "bug", "calls separable data not separable"),
    "returns_its_start": (H, "bug", "but these weights do not"),
    "step_falls_with_the_row": ("kernel-perceptron", "bug", "alpha[i] += t[i]"),
    "large_bias_step": (P, "variant", "9 times the rate"),
    "counts_start_at_one": ("dual-perceptron", "variant", "every count 1"),
    "unfinished_descent": (G, "variant", "judging each of its steps"),
    "stale_bias": (P, "bug", "The rule adds"),
    "PredictAlwaysRaises": (F, "bug", "Its predict raises AttributeError"),
}
OPTIONS = {
    "ScatterCountsOffByOne": {"returns": "direction"},
    **{name: {"timeout": 3} for name in ("NeedsSignedLabels", "capped_but_slow", "uncapped")},
}


def checked(name, **options):
    return check(f"{subjects.__file__}:{name}", EXPECTED[name][0], **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(EXPECTED, 4))
def test_the_verdict(name):
    _, verdict, words = EXPECTED[name]
    report = checked(name, **OPTIONS.get(name, {}))
    assert report.verdict == verdict, report
    assert bool(report) == (verdict == "variant")
    assert words in str(report)
    if not words:
        assert {bug.name for bug in report.bugs} <= {None, "the bias moves the wrong way"}


def test_a_bug_that_needs_three_classes():
    assert checked("ScatterCountsOffByOne", returns="direction", classes=3).verdict == "bug"


def test_an_exception_has_its_file_and_line():
    report = checked("crash_called_a_refusal")
    line = subjects.crash_called_a_refusal.__code__.co_firstlineno + 1
    assert f"(subjects.py, line {line})" in report.reason
    assert "e == 0" not in str(report)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "features"), [("update_drops_the_tail", 9), ("three_conjugate_steps", 4)]
)
def test_the_witness_is_shrunk_to_the_size_at_which_the_bug_begins(name, features):
    bug = checked(name).bugs[0]
    rows, columns = np.shape(bug.X)
    assert columns == features
    assert rows < 20
    X, t = np.array(bug.X), np.array(bug.t)
    assert f"{np.hstack(getattr(subjects, name)(X, t))[0]:.8g}" in bug.got
    assert bug.got not in bug.expected
