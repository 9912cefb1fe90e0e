import json
from fractions import Fraction as F

import numpy as np
import pytest
from click.testing import CliRunner

from reflin._bridge import on_data, proving
from reflin._cli import main
from reflin_oracle.proofs._theorems import THEOREMS


@pytest.mark.slow
def test_every_theorem_holds_for_reflin():
    result = CliRunner().invoke(main, ["prove", "--json"], catch_exceptions=False)
    theorems = json.loads(result.stdout)["theorems"]
    assert len(theorems) == 14
    for theorem in theorems:
        assert [claim for claim in theorem["claims"] if not claim["holds"]] == []
    assert result.exit_code == 0
    on_data_only = [x["name"] for x in theorems if x["claims"][0]["basis"] != "general"]
    assert on_data_only == ["least-squares-bayes", "twins", "routes", "operations", "allowances"]
    assert "GPUs" in json.loads(result.stdout)["not_covered"]


def tampered(change, only=None, fit=on_data.fit):
    """reflin, with a fault in the weights of one method or of all."""

    def faulty(method, X, t, **options):
        outcome = fit(method, X, t, **options)
        if only not in (None, method):
            return outcome
        return outcome._replace(a=change(outcome.a), path=np.array(list(map(change, outcome.path))))

    return faulty


def nudge(a):
    return a * np.r_[1 + F(1, 10**4), [1] * (a.shape[-1] - 1)]


FAULTS = {
    "alternative": tampered(lambda a: a * [1, 1, 0]),
    "primal-dual": tampered(nudge, "dual-perceptron"),
    "fisher-bayes": tampered(np.negative),
    "least-squares-fisher": tampered(nudge, "least-squares"),
}


@pytest.mark.parametrize(
    "theorem",
    [
        pytest.param(x, marks=[pytest.mark.slow] * (x.name == "routes"), id=x.name)
        for x in THEOREMS
        if x.checks
    ],
)
def test_every_theorem_notices_a_faulty_implementation(theorem):
    faulty = FAULTS.get(theorem.name, tampered(nudge))
    claims = (claim for check in theorem.checks for claim in check(faulty))
    assert any(not claim.holds and claim.basis != "counterexample" for claim in claims)


def test_the_sampled_claims_notice_a_missing_prior():
    def midpoint(method, X, t, **options):
        return on_data.fit(
            method, X, t, **options | {"priors": (0.5, 0.5)} if len(X) > 100 else options
        )

    (theorem,) = [theorem for theorem in THEOREMS if theorem.name == "fisher-bayes"]
    assert not next(
        claim for claim in theorem.checks[0](midpoint) if claim.basis == "sampled"
    ).holds


def test_a_failed_theorem_is_printed_and_exits_with_1(monkeypatch):
    monkeypatch.setattr(on_data, "fit", FAULTS["primal-dual"])
    result = CliRunner().invoke(main, ["prove", "primal-dual"])
    assert result.exit_code == 1
    assert result.output.endswith("FAILED: primal-dual\n")


def test_the_help_names_every_theorem():
    text = "".join(CliRunner().invoke(main, ["prove", "--help"]).output.split())
    assert [name for name in proving.BY_NAME if name not in text] == []
