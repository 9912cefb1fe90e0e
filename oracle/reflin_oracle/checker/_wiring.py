"""Finds how a target wants to be called, so that a miswired adapter is never called a bug."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from ..targets import OVERRUNS
from ._answers import Answer, Wiring
from ._case import INSEPARABLE, OPTIONAL, Case
from ._judge import Judgement
from ._precision import Precision
from ._session import OVERRUNS_BORNE, Session

HURRIED = 3.0  # seconds for an easy input under a wiring that is only being tried
PER_CLASS = re.compile(r"(?i)(\D*)\d\w* \1\d\w*|\w*(pos\w* \w*neg|neg\w* \w*pos)\w*|(\w+_?)a \3b")
THRESHOLD = re.compile(r"(?i)thr|cut")
SHAPES = ("classes", "labelled")  # layouts that only a signature can have


def wired(
    session: Session, wiring: Wiring, declared: Collection[str], *, adapts: bool = False
) -> tuple[Judgement, str]:
    """The judgement under the wiring that suits the target, and what it would have to declare."""
    target = session.target
    adapts = adapts or target.adapts
    free = set(vars(wiring) if adapts else ("labels", "bias") * target.estimator) - set(declared)
    first = session.judge(_first_wiring(session, wiring, declared))
    if "dimension" in free and (width := _only_width(first)):
        first = session.judge(replace(first.wiring, dimension=width))
    best, hopeless = first, bool(unusable(session, first))
    unknown = first.in_counts and first.version.doubt  # other labels look like another kernel
    if not (first.wrong or hopeless or unknown or any(not case.fresh for case in first.overran())):
        return first, ""
    valid = None
    for other in _rewirings(session, first):
        changed = {k: v for k, v in vars(other).items() if v != getattr(first.wiring, k)}
        changed.pop("ones_added", None)
        reshaped = {other.layout, first.wiring.layout} & set(SHAPES) and "layout" not in declared
        is_free = reshaped or changed.keys() <= free
        trial = session.judge(other, probes_only=True)
        if unusable(session, trial) or trial.overran() or trial.version.doubt:
            continue
        loose = trial.version.confirmed != "replay" and _is_mostly_right(first)
        if not trial.wrong and not (loose and "dimension" not in changed):
            trial = session.judge(other)
            if is_free and trial.version.confirmed == "replay":
                return trial, ""
            if is_free:  # a later wiring may explain it exactly
                valid = valid or trial
            elif hopeless or not (trial.failures or trial.overran()):
                return first, ", ".join(f"{name}={value!r}" for name, value in changed.items())
        # A guess is no ground for a bug, unless most answers bear it out.
        elif (
            is_free and trial.wrong < len(trial.informative) / 2 and "answers" not in trial.failures
        ):
            better = trial.wrong < best.wrong / 2 and not _is_mostly_right(first)
            if (hopeless and best is first) or (better and other.layout == best.wiring.layout):
                best = trial
    return valid or (first if best is first else session.judge(best.wiring)), ""


def _is_mostly_right(judged: Judgement) -> bool:
    return judged.wrong < sum(not case.fresh for case in judged.informative) / 4


def unusable(session: Session, judged: Judgement) -> str:
    """Why it seems not to have been called as it expects, if it does."""
    target, answers = session.target, judged.evidence.answers
    required = [c for c in answers if c.role not in (*OPTIONAL, *INSEPARABLE)]
    required = [case for case in required if answers[case].fault not in OVERRUNS]
    faults = Counter(answers[case].fault for case in required)
    if faults["refused"] and not faults[None] and not target.returned:
        return "It returns nothing. Have it return the weights and the bias."
    answered = sum(not answers[case].fault and not answers[case].is_empty for case in required)
    answered += faults["refused"] * judged.spec.needs_ones
    # Code that was not written for us may answer a few inputs by an accident of their shape.
    enough = answered > len(required) / 3 if target.adapts else answered + faults["nan"]
    # A fixed rate that suits the usual probes is too large for those that many features need.
    iterates = judged.spec.usual_answers and "stop" in judged.spec.topics
    if iterates and (judged.wiring.dimension or 0) > 8 and faults["nan"] > len(required) / 2:
        return "It diverges, as a fixed rate may on this many features. Try a smaller rate."
    if enough or faults["missing"] or (judged.overran() and "answers" not in judged.failures):
        return ""
    if names := target.unfilled:
        flags = " ".join(f"--arg {name}=VALUE" for name in names)
        return f"It needs a value for {', '.join(names)}. Give {flags}, or `arguments` in Python."
    first = next(answers[case].detail for case in required if answers[case].detail)
    if target.called and len(target.parameters) == 1:  # so X and t could not be given
        labelled = replace(judged.wiring, layout="labelled")
        with target.hurried(HURRIED):
            tried = session.ask([case for case in required if case.role == "plain"], labelled)
            problems = [answer.detail for _, answer in tried if answer.fault]
        if problems:
            first += f"; given one array, with each sample's label last: {problems[0]}"
    if target.adapts:
        return (
            f"It fails on {'most inputs' if answered else 'every input'}, as it was called: {first}"
        )
    return f"The adapter may be miswired: no input got a usable answer ({first})."


def _first_wiring(session: Session, wiring: Wiring, declared: Collection[str]) -> Wiring:
    """As declared, and as far as the target's own names and first answers tell."""
    target = session.target
    if target.estimator and "labels" not in declared and not wiring.classes:
        wiring = replace(wiring, labels="01")
    if wiring.layout != "rows" or wiring.classes or not target.live:
        return wiring
    if PER_CLASS.fullmatch(" ".join(target.parameters)):
        return replace(wiring, layout="classes")
    if session.spec.needs_ones and wiring.returns == "weights":
        found = [answer.a for _, answer in session.ask(session.easiest(wiring), wiring)]
        if all(a is None or not a[-1] for a in found) and any(a is not None for a in found):
            return replace(wiring, layout="augmented", bias="last", ones_added=True)
    return wiring


def _only_width(judged: Judgement) -> int | None:
    answers = judged.raw.answers
    plain = judged.raw.having("plain")
    taken = [case for case in plain if answers[case].fault in (None, *OVERRUNS)]
    widths, failed = {case.X.shape[1] for case in taken}, len(taken) < len(plain)
    return widths.pop() if len(widths) == 1 and failed and not judged.wiring.dimension else None


def _alternatives(session: Session, judged: Judgement) -> Iterator[Wiring]:
    target, wiring = session.target, judged.wiring
    if target.live and (width := _only_width(judged)):
        yield replace(wiring, dimension=width)
    swapped = replace(wiring, bias="first" if wiring.bias == "last" else "last")
    yield swapped
    if any(map(THRESHOLD.search, target.returned)) or target.estimator:
        yield replace(wiring, bias="threshold")
    if judged.spec.has_counts and not wiring.classes:
        yield replace(wiring, returns="counts")
    if not target.live:
        return
    codings = ("pm1",) if wiring.classes else ("pm1", "01")
    yield from (replace(w, labels=name) for w in (wiring, swapped) for name in codings)
    yield from (replace(w, labels=name) for w in _with_ones(judged) for name in codings)
    yield from (replace(w, labels="12") for w in (wiring, swapped))
    layouts = ["columns", "rows"]
    if target.called and not wiring.classes:
        layouts += ["classes", "normalised"]
    layouts += ["labelled"] * target.called
    for shaped in (replace(w, layout=name) for name in layouts for w in (wiring, swapped)):
        yield shaped
        if shaped.layout in ("labelled", "columns") and target.called and not wiring.classes:
            yield replace(shaped, labels="01")


def _with_ones(judged: Judgement) -> list[Wiring]:
    """Code with no bias and no cap runs on for ever unless its samples come with a 1."""
    wiring = judged.wiring
    if not judged.overran() or judged.raw.has_bias() or wiring.layout != "rows":
        return []
    width = max(wiring.dimension - 1, 1) if wiring.dimension else None
    return [replace(wiring, layout="augmented", bias="last", ones_added=True, dimension=width)]


def _rewirings(session: Session, judged: Judgement) -> Iterator[Wiring]:
    """Those under which the target at least answers the easiest inputs, and otherwise."""
    wiring, answers = judged.wiring, judged.raw.answers
    overran = {(wiring.labels, wiring.layout)} if judged.overran() else set()
    for other in dict.fromkeys(_alternatives(session, judged)):
        if other != wiring and len(overran) < OVERRUNS_BORNE + 2 * len(_with_ones(judged)):
            with session.target.hurried(HURRIED):
                easy = dict(session.ask(session.easiest(other), other))
            if any(answer.fault in OVERRUNS for answer in easy.values()):
                overran.add((other.labels, other.layout))
            changed = any(repr(answer) != repr(answers.get(c)) for c, answer in easy.items())
            usable = changed and not any(answer.fault for answer in easy.values())
            if usable and (session.spec.usual_answers or judged.in_counts or _separates(easy)):
                yield other


def _separates(easy: dict[Case, Answer]) -> bool:
    """Nearly all, with either class as the positive one."""
    pairs = [(c, r.a) for c, r in easy.items() if r.a is not None and not c.classes]
    separates = Precision().separates
    return sum(not (separates(c, a) or separates(c, -a)) for c, a in pairs) < 2
