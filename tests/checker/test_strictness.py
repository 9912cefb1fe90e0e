"""`require`, `like`, what a report says it knows, and files of answers from the first release."""

import hashlib
import json

import numpy as np
import pytest

from checker import subjects
from checker.collection import TEXTBOOK, VALID, WRONG
from checker.implementations import ones_added, perceptron
from checker.support import InProcess, cli, cli_json
from reflin_oracle import check
from reflin_oracle.checker._answers import Wiring
from reflin_oracle.checker._check import requests
from reflin_oracle.checker._spec import cases_for, spec_for


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("name", "topic", "other"),
    [
        ("no bias", "bias", "cap"),
        ("shuffled", "order", "bias"),
        ("zero is positive", "tie", "rate"),
        ("cap as proof", "cap", "starting b"),
        ("ridge", "ridge", "targets"),
        ("Bayes", "threshold", "pooling"),
    ],
)
def test_a_required_convention_makes_a_variant_a_bug(name, topic, other):
    method, fit, _ = VALID[name]
    report = check(fit, method, require=[other, topic])
    assert report.verdict == "bug"
    assert report.bugs[0].name.endswith(f"convention on {topic}")
    assert report.bugs[0].got not in report.bugs[0].expected
    assert check(TEXTBOOK[method], method, require=[other, topic]).verdict == "pass"


@pytest.mark.slow
def test_a_cap_can_be_required_by_flag():
    report = cli_json(
        "perceptron", f"{subjects.__file__}:uncapped", "--require", "bias,cap", "--timeout", 3
    )
    assert (report["verdict"], report["bugs"][0]["case"]) == ("bug", "contradiction")


@pytest.mark.usefixtures("in_process")
def test_a_convention_that_does_not_show_is_not_taken_for_granted():
    assert check(VALID["shuffled"][1], "perceptron", require=["tie"]).verdict == "inconclusive"


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_like_holds_a_target_to_another():
    solution = perceptron(0.5, order="restart", cap=500)
    assert check(perceptron(0.5, order="restart", cap=900), "perceptron", like=solution)
    report = check(perceptron(0.5), "perceptron", like=solution)
    assert report.bugs[0].name.endswith("convention on order")
    with pytest.raises(ValueError, match="not valid itself"):
        check(solution, "perceptron", like=WRONG["one pass"][1])


@pytest.mark.usefixtures("in_process")
def test_a_missing_bias_is_in_the_first_line():
    report = check(VALID["least squares, no bias"][1], "least-squares")
    assert "no bias" in str(report).splitlines()[0]


@pytest.mark.usefixtures("in_process")
def test_too_few_digits_to_tell_is_inconclusive():
    def coarse(X, t):
        return np.round((a := np.hstack(TEXTBOOK["fisher"](X, t))) / np.abs(a[:-1]).max())

    assert check(coarse, "fisher", decimals=0).verdict == "inconclusive"


def wandering(offers=(), skips=False, shuffles=True):
    draw = np.random.default_rng(0)

    def fit(X, t):
        Y, trace = ones_added(X) * t[:, None], [draw.normal(size=X.shape[1] + 1)]
        for _ in range(50):
            for y in draw.permutation(Y) if shuffles else Y:
                if trace[-1] @ y <= 0:
                    trace.append(trace[-1] + y)
                    if skips and len(t) > 60 and np.abs(X).max() < 100:
                        trace.append(trace[-1] + Y[(Y @ trace[-1]).argmax()] / 16)
        offered = {"start": trace[0], "trace": trace}
        return {"weights": trace[-1]} | {key: offered[key] for key in offers}

    return fit


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_a_start_and_a_trace_let_more_be_checked(monkeypatch):
    monkeypatch.setattr(InProcess, "watchable", False)
    report = check(wandering(shuffles=False), "perceptron")
    assert (report.confirmed, report.sizes["rows"]) == ("properties", 300)
    assert "`trace`" in " ".join(report.unchecked)
    assert check(wandering(["start"], shuffles=False), "perceptron").confirmed == "replay"
    assert check(wandering(["trace"]), "perceptron").confirmed == "steps"
    assert check(wandering(["trace"], skips=True), "perceptron").verdict == "bug"


def digest(lines):
    return hashlib.sha256(json.dumps(lines).encode()).hexdigest()[:12]


# Of what release 1.1 exported. Its small inputs are all that release 1.0 did.
DIGESTS = {
    "perceptron": "303f985aca5d",
    "batch-perceptron": "4ce16458de9e",
    "variable-step-perceptron": "a1a253b594a8",
    "dual-perceptron": "21e8e50f5a40",
    "least-squares": "b4931667dfeb",
    "least-squares-descent": "c514a5d320c1",
    "ho-kashyap": "3d8ea4eba279",
    "fisher": "74ce03cdecde",
    "joint-perceptron": "76bdb0584924",
    "kernel-perceptron": "af01e42b0220",
    "widrow-hoff": "0e5327094301",
}


def released(method, dimension=None, classes=None, first_only=False):
    """The requests that the earlier releases exported."""
    wiring = spec_for(method).wired(Wiring(dimension=dimension, classes=classes))
    cases = cases_for(method, dimension, wiring.classes)
    left_out = {c.id for c in cases if c.recent or (first_only and c.fresh)}
    found = (r for r in requests(method, wiring) if r["id"] not in left_out)
    kept = ({key: value for key, value in r.items() if key != "version"} for r in found)
    return sorted(kept, key=lambda request: request["id"])


@pytest.mark.parametrize("method", DIGESTS)
def test_the_inputs_never_change(method):
    ways = [(None, None), (1, None), (3, None), *[(None, 4)] * (method != "kernel-perceptron")]
    assert digest([released(method, *way) for way in ways]) == DIGESTS[method]


@pytest.mark.parametrize(
    ("method", "fit", "exit_code"),
    [pytest.param(method, fit, 0, id=method) for method, fit in TEXTBOOK.items()]
    + [
        pytest.param(*VALID[name][:2], 0, id=name)
        for name in ("shuffled", "slow random start", "random b")
    ]
    + [pytest.param(*WRONG[name][:2], 1, id=name) for name in ("one pass", "diagonal")],
)
@pytest.mark.parametrize("first_only", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_answers_to_a_releases_inputs_get_a_verdict(tmp_path, method, fit, exit_code, first_only):
    with (tmp_path / "answers").open("w") as file, np.errstate(all="ignore"):
        for request in released(method, first_only=first_only):
            try:
                result = fit(np.array(request["X"]), np.array(request["t"]))
                reply = {"weights": result and np.hstack(result).tolist()}
            except np.linalg.LinAlgError:
                reply = {"error": "singular"}
            print(json.dumps({"id": request["id"]} | reply), file=file)
    result = cli(method, "--answers", tmp_path / "answers")
    assert result.exit_code == exit_code, result.output
    assert exit_code or ("only the small inputs" in result.output.splitlines()[0]) == first_only
