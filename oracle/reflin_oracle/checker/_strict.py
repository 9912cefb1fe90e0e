"""`require` and `like`: a valid version may still be the wrong one."""

from collections.abc import Iterator, Sequence

from ._case import Case
from ._judge import Failure, Judgement
from ._spec import Convention, Outcome, Spec

# Topics that a report mentions only when the target departs from these.
UNSAID = {
    "bias": "present",
    "cap": "present, and a run that reaches it is undecided",
    "refusal": "when e ≤ 0 and e ≠ 0",
    "regularisation": "none",
    "ridge": "none",
    "scaling": "none",
    "sign": "a positive score means the class with the higher label",
    "stop": "at its last weights",
}


def topics(spec: Spec, require: Sequence[str]) -> list[str]:
    names = [require] if isinstance(require, str) else list(require)
    known = sorted({*spec.topics, "sign"})
    for name in names:
        if str(name).replace("-", " ") not in known:
            raise ValueError(f"require takes {', '.join(known)} for this method, not {name!r}")
    return [name.replace("-", " ") for name in names]


def _convention(judged: Judgement, topic: str) -> Convention | None:
    """None if the answers do not show it."""
    found = judged.version.conventions.get(topic)
    if found and found.kind != "":
        return found
    shown = judged.evidence.having("inseparable") if topic == "cap" else judged.evidence.weights()
    return Convention(UNSAID[topic], True) if topic in UNSAID and shown else None


def hold(judged: Judgement, required: Sequence[str], like: Judgement | None) -> str:
    """Adds a failure if a convention is not the one asked for. Otherwise says what did not show."""
    demands: dict[str, Convention | None] = dict.fromkeys(required)
    for topic in (*judged.spec.topics, "sign") if like else ():
        if like and topic not in demands and (wanted := _convention(like, topic)):
            demands[topic] = wanted
    unseen, departures = [], {}
    for topic, wanted in demands.items():
        if not (found := _convention(judged, topic)):
            unseen.append(topic)
        elif not (_key(found) == _key(wanted) if wanted else found.usual):
            theirs = wanted.words if wanted else UNSAID.get(topic, "its own")
            whose = "the solution's" if wanted else "reflin's"
            departures[topic] = (
                f'Its {topic} is "{found.words}", and {whose} is required: {theirs}.'
            )
    if departures:
        name = f"it departs from the required convention on {', '.join(departures)}"
        problem = " ".join(departures.values()).replace(": its own.", ".")
        case = next(_witnesses(judged, next(iter(departures)), like))
        judged.failures["required"] = Failure(case, Outcome("required", problem, name), alone=False)
    elif unseen:
        return (
            f"It is valid, but its answers do not show its {', '.join(unseen)}, which is required."
        )
    judged.passed["required"] = len(judged.informative) * bool(demands)
    return ""


def _key(convention: Convention) -> str:
    return convention.kind or convention.words


def _witnesses(judged: Judgement, topic: str, like: Judgement | None) -> Iterator[Case]:
    """Inputs on which it answers otherwise than it is asked to."""
    answers = judged.raw.answers
    if topic in ("cap", "refusal"):
        wrong = [
            c for c in answers if answers[c].fault == "refused" and c.role in ("slow", "quick")
        ]
        yield from wrong or judged.evidence.having("inseparable")
    for case, a in judged.raw.weights(fresh=False):
        right = like.raw.answers[case].a if like and case in like.raw.answers else None
        if not judged.raw.precision.same(a, judged.spec.expected(case) if right is None else right):
            yield case
    yield from answers
