"""From the answers of one run to the evidence for a verdict."""

import numpy as np

from . import _fisher, _ho_kashyap, _least_squares, _partial, _perceptrons
from ._answers import Answer, Precision, Wiring
from ._cases import PERCEPTRONS, Case
from ._evidence import Evidence
from ._formulas import Moments

CHECKS = {
    "answers": "gives finite weights of the right shape",
    "terminates": "ends on every input",
    "separates": "separates separable data",
    "verdict": 'says "not separable" when, and only when, it should',
    "rule": "moves the weights as this method does",
    "replay": "follows a known version step for step",
    "minimum": "minimises the squared error",
    "direction": "finds Fisher's direction",
    "threshold": "cuts it in a valid place",
    "predictions": "predicts what its weights say",
}
JUDGES = {
    **dict.fromkeys(PERCEPTRONS, (_perceptrons.judge, ("separates", "rule", "replay"))),
    "least-squares": (_least_squares.judge, ("minimum",)),
    "least-squares-descent": (_least_squares.judge_descent, ("minimum",)),
    "ho-kashyap": (_ho_kashyap.judge, ("verdict", "separates", "rule", "replay")),
    "fisher": (_fisher.judge, ("direction", "threshold")),
}
# Inputs that tell conventions apart, and on which a valid version may overflow or take long.
OPTIONAL = ("probe", "opposed", "counter", "slow", "repeated")


def checks_for(method: str) -> tuple[str, ...]:
    return ("answers", "terminates", *JUDGES[method][1], "predictions")


def weigh(
    method: str,
    cases: tuple[Case, ...],
    answers: dict[str, Answer],
    wiring: Wiring,
    decimals: int | None,
    digits: int | None,
) -> Evidence:
    vectors = [answer.a for answer in answers.values() if answer.a is not None]
    with np.errstate(all="ignore"):
        evidence = Evidence(method, cases, answers, Precision.of(vectors, decimals, digits))
        _check_faults(evidence)
        if not vectors:
            if any(answer.predictions is not None for answer in answers.values()):
                _partial.judge_predictions(evidence)
            elif method == "ho-kashyap":
                _ho_kashyap.judge(evidence)
        elif evidence.weights("plain"):
            _orient(evidence)
            if wiring.returns == "direction":
                _partial.judge_directions(evidence)
            else:
                JUDGES[method][0](evidence)
            _partial.check_predictions_against_weights(evidence)
    return evidence


def _orient(evidence: Evidence) -> None:
    """Either class may be the positive one."""
    pairs = evidence.weights("probe") or evidence.weights("plain", "apart", "square")
    backwards = sum(a[:-1] @ Moments(case).delta < 0 for case, a in pairs)
    if backwards > 0.8 * len(pairs):
        evidence.answers = {name: answer.negated() for name, answer in evidence.answers.items()}
        evidence.note("sign", "a positive score means the class with the lower label")


def _check_faults(evidence: Evidence) -> None:
    may_give_up = evidence.method in PERCEPTRONS or evidence.method == "ho-kashyap"
    faults: dict[str, list[Case]] = {"answers": [], "terminates": []}
    for case in sorted(evidence.cases, key=lambda case: case.size):
        answer = evidence.answers.get(case.id)
        if answer is None or answer.fault == "missing":
            continue
        inseparable = case.role in ("inseparable", "zeros")
        gave_up = may_give_up and answer.fault in ("refused", "error")
        if gave_up and answer.fault == "error" and not inseparable:
            gave_up = _raises_at_cap(evidence, answer)
        degenerate = inseparable and answer.fault == "nan" and evidence.method in PERCEPTRONS
        if answer.fault and not gave_up and not degenerate and case.role not in OPTIONAL:
            faults["terminates" if answer.fault == "hang" else "answers"].append(case)
        elif answer.fault != "hang":
            evidence.ran("terminates", 1)
            evidence.ran("answers", 1)
    if faults["terminates"]:
        case = faults["terminates"][0]
        name = {
            "inseparable": "there is no cap on the steps",
            "zeros": "gives up only when every e_i < 0",
        }.get(case.role)
        if name and evidence.method == "ho-kashyap" and case.role == "inseparable":
            name = 'there is no test for "not separable"'
        evidence.fail("terminates", case, "It does not return.", name)
    if failed := faults["answers"]:
        one_feature = all(case.X.shape[1] == 1 for case in failed) and len(failed) > 1
        name = "fails on a single feature" if one_feature else None
        evidence.fail("answers", failed[0], "It gives no usable weights on an easy input.", name)


def _raises_at_cap(evidence: Evidence, answer: Answer) -> bool:
    """It raises the same kind of error on data that is not separable, and only seldom elsewhere."""
    kind = answer.detail.partition(":")[0]

    def raises(case: Case) -> bool:
        other = evidence.answers[case.id]
        return other.fault == "error" and other.detail.partition(":")[0] == kind

    inseparable = evidence.having("inseparable")
    return bool(inseparable) and all(map(raises, inseparable)) and bool(evidence.weights("plain"))
