"""Asks a target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..targets import OVERRUNS, Target
from ._answers import Answer, Wiring, read_reply
from ._case import INSEPARABLE, OPTIONAL, Case
from ._evidence import Evidence
from ._judge import Judgement
from ._precision import Precision
from ._spec import Spec, cases_for

OVERRUNS_BORNE = 2
LAST = (
    "inseparable",
    "zeros",
    "endless",
    "measure",
    "slow",
    "counter",
)  # likeliest to hang, in this order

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
        return wiring.request(self.spec.method, case, points=points)

    def ask(self, cases: Sequence[Case], wiring: Wiring) -> Iterator[tuple[Case, Answer]]:
        """Up to the first overrun. What the target was once asked, it is not asked again."""
        sent = (wiring.labels, wiring.layout, wiring.has_ones and wiring.bias == "first")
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

    def easiest(self, wiring: Wiring) -> list[Case]:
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

    def judge(self, wiring: Wiring) -> Judgement:
        easy = dict(self.ask(self.easiest(wiring), wiring))
        hopeless = any(answer.fault in OVERRUNS for answer in easy.values())
        cases = self.cases(wiring)
        answers = easy if hopeless else self._answers(cases, wiring)
        vectors = [a for r in answers.values() for a in (r.a, r.projection) if a is not None]
        precision = Precision.of(vectors, self.decimals, self.digits)
        ask = (lambda case: self.answer(case, wiring)) if self.target.live else None
        return Judgement(self.spec, wiring, Evidence(answers, precision, ask))
