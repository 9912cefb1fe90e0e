"""No false alarm and no miss. The targets run in this process, which saves launching them."""

import numpy as np
import pytest

import reflin_oracle
from checker import collection, other_styles
from checker.support import sampled
from reflin_oracle.checker._case import INSEPARABLE, OPTIONAL
from reflin_oracle.checker._spec import cases_for

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize("method", collection.TEXTBOOK)
def test_the_textbook_version_passes(method):
    report = reflin_oracle.check(collection.TEXTBOOK[method], method)
    assert report.verdict == "pass", report


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(collection.VALID, 4))
def test_a_variant_is_valid_and_its_convention_is_found(name):
    method, fit, words = collection.VALID[name]
    report = reflin_oracle.check(fit, method)
    assert report.verdict == "variant", report
    assert words in "\n".join(f"{topic}: {text}" for topic, text in report.conventions.items())


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(collection.WRONG, 4))
def test_a_wrong_version_is_a_bug_with_its_name(name):
    method, fit, words = collection.WRONG[name]
    report = reflin_oracle.check(fit, method)
    assert report.verdict == "bug", report
    assert words in " ".join(bug.name or "" for bug in report.bugs)


@pytest.mark.parametrize(
    ("method", "fit", "valid"),
    [
        pytest.param(*entry, group is other_styles.VALID, id=name)
        for group in (other_styles.VALID, other_styles.WRONG)
        for name, entry in group.items()
    ],
)
@pytest.mark.slow
def test_other_styles(method, fit, valid):
    other_styles.RANDOM.seed(11)
    report = reflin_oracle.check(fit, method)
    assert report.verdict in (("pass", "variant") if valid else ("bug",)), report


JUNK = {
    "zeros": lambda X, rng: np.zeros(X.shape[1] + 1),
    "ones": lambda X, rng: np.ones(X.shape[1] + 1),
    "noise": lambda X, rng: rng.normal(size=X.shape[1] + 1),
    "huge": lambda X, rng: rng.normal(size=X.shape[1] + 1) * 1e307,
    "tiny": lambda X, rng: rng.normal(size=X.shape[1] + 1) * 1e-320,
    "bias only": lambda X, rng: (np.zeros(X.shape[1]), 1),
    "nan": lambda X, rng: np.full(X.shape[1] + 1, np.nan),
    "seldom": lambda X, rng: rng.normal(size=X.shape[1] + 1) if rng.random() < 0.2 else None,
    "one class": lambda X, rng: lambda points: np.ones(len(points)),
}


@pytest.mark.parametrize("method", collection.TEXTBOOK)
@pytest.mark.parametrize("kind", sampled(JUNK, 9))
def test_junk_is_never_valid(method, kind):
    rng = np.random.default_rng(0)
    assert not reflin_oracle.check(lambda X, t: JUNK[kind](X, rng), method).ok


def test_robustness_is_apart_from_the_verdict():
    report = reflin_oracle.check(collection.TEXTBOOK["fisher"], "fisher")
    met = {item.case: item.ok for item in report.robustness}
    assert report.verdict == "pass"
    assert not met["fisher_zero_column"]
    assert met["fisher_offset_1e8"]


@pytest.mark.parametrize("method", ["perceptron", "ho-kashyap"])
@pytest.mark.parametrize("dimension", [None, 3])
def test_the_inputs_are_separable_where_their_roles_say_so(method, dimension):
    cases = cases_for(method, dimension, None)
    assert len({case.id for case in cases}) == len(cases)
    for case in cases:
        if case.role not in OPTIONAL or case.role in ("slow", "thin", "endless"):
            separable = reflin_oracle.separability(case.X, case.t).separable
            assert separable == (case.role not in (*INSEPARABLE, "endless")), case.id
