"""Asks a target, and rules out a miswired adapter."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..targets import OVERRUNS, Target
from ._answers import Answer, Wiring, read_reply
from ._case import INSEPARABLE, OPTIONAL, Case
from ._evidence import Evidence
from ._judge import Judgement
from ._precision import Precision
from ._spec import Spec, cases_for

OVERRUNS_BORNE = 2
HURRIED = 3.0  # seconds for an easy input under a wiring that is only being tried
LAST = (
    "inseparable",
    "zeros",
    "endless",
    "measure",
    "slow",
    "counter",
)  # likeliest to hang, in this order
PER_CLASS = re.compile(r"(?i)(\D*)\d\w* \1\d\w*|\w*(pos\w* \w*neg|neg\w* \w*pos)\w*|(\w+_?)a \3b")
THRESHOLD = re.compile(r"(?i)thr|cut")

Progress = Callable[[int, int], None]


@dataclass
class Session:
    target: Target
    spec: Spec
    decimals: int | None = None
    digits: int | None = None
    progress: Progress | None = None
    _replies: dict[tuple[Any, ...], dict[str, Any]] = field(default_factory=dict)

    def request(self, case: Case, wiring: Wiring) -> dict[str, Any]:
        points = self.target.called or wiring.returns == "predictions"
        request = wiring.request(self.spec.method, case, points=points)
        return request | ({"layout": wiring.layout} if self.target.called else {})

    def ask(self, cases: Sequence[Case], wiring: Wiring) -> Iterator[tuple[Case, Answer]]:
        """Up to the first overrun. What the target was once asked, it is not asked again."""
        sent = (wiring.labels, wiring.layout, wiring.layout != "rows" and wiring.bias == "first")
        new = {case.id: case for case in cases if (case, *sent) not in self._replies}
        for case in cases:
            if case.id not in new:
                yield case, (answer := read_reply(self._replies[case, *sent], case, wiring))
                if answer.fault in OVERRUNS:
                    return
        for reply in (
            self.target.ask([self.request(c, wiring) for c in new.values()]) if new else ()
        ):
            self._replies[(case := new[reply["id"]]), *sent] = reply
            yield case, read_reply(reply, case, wiring)

    def answer(self, case: Case, wiring: Wiring) -> Answer:
        return dict(self.ask([case], wiring))[case]

    def cases(self, wiring: Wiring) -> tuple[Case, ...]:
        return cases_for(self.spec.method, wiring.dimension, wiring.classes)

    def _easiest(self, wiring: Wiring) -> list[Case]:
        return [case for case in self.cases(wiring) if case.role == "plain"][:4]

    def _answers(self, cases: Sequence[Case], wiring: Wiring) -> dict[Case, Answer]:
        """Goes on after an overrun, but not with inputs like that one, nor after too many."""
        waiting = sorted(cases, key=lambda c: LAST.index(c.role) if c.role in LAST else -1)
        answers: dict[Case, Answer] = {}
        borne, dropped = 0, set[str]()
        while waiting and borne < OVERRUNS_BORNE:
            for case, answer in self.ask(waiting, wiring):
                answers[case] = answer
                if self.progress:
                    self.progress(len(answers), len(cases))
                if answer.fault in OVERRUNS:
                    borne += case.role not in (*OPTIONAL, *INSEPARABLE)
                    endless = ("zeros", "counter", "endless") if case.role in INSEPARABLE else ()
                    dropped |= {case.role, *endless} - {"plain"}
            waiting = [case for case in waiting if case not in answers and case.role not in dropped]
        return dict(sorted(answers.items(), key=lambda item: (item[0].fresh, item[0].size)))

    def judge(self, wiring: Wiring, *, probes_only: bool = False) -> Judgement:
        easy = dict(self.ask(self._easiest(wiring), wiring))
        hopeless = any(answer.fault in OVERRUNS for answer in easy.values())
        cases = [c for c in self.cases(wiring) if not (probes_only and c.fresh)]
        answers = easy if hopeless else self._answers(cases, wiring)
        vectors = [a for r in answers.values() for a in (r.a, r.projection) if a is not None]
        precision = Precision.of(vectors, self.decimals, self.digits)
        ask = (lambda case: self.answer(case, wiring)) if self.target.live else None
        return Judgement(self.spec, wiring, Evidence(answers, precision, ask))

    def first_wiring(self, wiring: Wiring, *, labels_given: bool) -> Wiring:
        """As declared, and as far as the target's own names and first answers tell."""
        if self.target.estimator and not labels_given and not wiring.classes:
            wiring = replace(wiring, labels="01")
        if wiring.layout != "rows" or wiring.classes or not self.target.live:
            return wiring
        if PER_CLASS.fullmatch(" ".join(self.target.parameters)):
            return replace(wiring, layout="classes")
        if self.spec.needs_ones and wiring.returns == "weights":
            found = [answer.a for _, answer in self.ask(self._easiest(wiring), wiring)]
            if all(a is None or not a[-1] for a in found) and any(a is not None for a in found):
                return replace(wiring, layout="augmented", bias="last", ones_added=True)
        return wiring

    def rewirings(self, judged: Judgement) -> Iterator[Wiring]:
        """Other wirings, under which the target at least answers the easiest inputs otherwise."""
        wiring, answers = judged.wiring, judged.raw.answers
        swapped = replace(wiring, bias="first" if wiring.bias == "last" else "last")
        others = [swapped]
        if any(map(THRESHOLD.search, self.target.returned)) or self.target.estimator:
            others.append(replace(wiring, bias="threshold"))
        if self.target.live:
            codings = ("pm1", "12") if wiring.classes else ("pm1", "01", "12")
            others += [replace(w, labels=name) for w in (wiring, swapped) for name in codings]
            layouts = ["columns", "rows"]
            if self.target.called:
                layouts += ["labelled"] * (len(self.target.parameters) == 1)
                layouts += ["classes"] * (len(self.target.parameters) == 2 and not wiring.classes)
            shaped = [replace(w, layout=name) for name in layouts for w in (wiring, swapped)]
            others += shaped + [replace(w, labels="01") for w in shaped if w.layout == "labelled"]
            widths = {c.X.shape[1] for c, answer in answers.items() if not answer.fault}
            if len(widths) == 1 and wiring.dimension is None:
                others.insert(0, replace(wiring, dimension=widths.pop()))
        overran = {(wiring.labels, wiring.layout)} if judged.overran() else set()
        for other in dict.fromkeys(others):
            if other != wiring and len(overran) < OVERRUNS_BORNE:
                with self.target.hurried(HURRIED):
                    easy = dict(self.ask(self._easiest(other), other))
                if any(answer.fault in OVERRUNS for answer in easy.values()):
                    overran.add((other.labels, other.layout))
                changed = any(repr(answer) != repr(answers.get(c)) for c, answer in easy.items())
                usable = changed and not any(answer.fault for answer in easy.values())
                if usable and (not judged.informative or self._looks_right(easy)):
                    yield other

    def _looks_right(self, easy: dict[Case, Answer]) -> bool:
        """A method that separates should do so here, with either class as the positive one."""
        pairs = [
            (c, answer.a) for c, answer in easy.items() if answer.a is not None and not c.classes
        ]
        separates = Precision().separates
        fits = any(sum(not separates(c, sign * a) for c, a in pairs) < 2 for sign in (1, -1))
        return fits or bool(self.spec.usual_answers)
