"""Asks a target, and gathers its answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..targets import OVERRUNS, Target
from ._answers import Answer, Wiring, read_reply
from ._case import INSEPARABLE, OPTIONAL, Case
from ._evidence import Evidence, out_of_reach
from ._precision import Precision
from ._spec import Spec

OVERRUNS_BORNE = 2
NEVER_DONE = (*INSEPARABLE, "endless", "thin")  # code with no cap may run on for ever
LAST = (*NEVER_DONE, "still", "tug", "slow", "counter")  # likeliest to hang, in this order
PATIENCE = 1 / 5  # of the timeout: how long a run that can be watched may go on such an input

Progress = Callable[[float], None]


def _place(case: Case) -> tuple[Any, ...]:
    """The smallest first, since the first to fail is shown. On one feature no step can be read."""
    is_narrow = case.fresh and case.X.shape[1] == 1
    return case.role == "own", case.fresh, is_narrow, bool(case.original), case.size


@dataclass
class Session:
    target: Target
    spec: Spec
    wiring: Wiring
    patient: bool = False  # a missing cap is a bug, so only the whole timeout shows it
    progress: Progress | None = None
    _answers: dict[Case, Answer] = field(default_factory=dict)

    def request(self, case: Case) -> dict[str, Any]:
        points = self.target.called or self.wiring.returns == "predictions"
        return self.wiring.request(self.spec.method, case, points=points)

    def ask(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Answer]]:
        """Up to the first overrun. What the target was once asked, it is not asked again."""
        yield from ((case, self._answers[case]) for case in cases if case in self._answers)
        new = {case.id: case for case in cases if case not in self._answers}
        requests = [self.request(case) | self._limit(case) for case in new.values()]
        for reply in self.target.ask(requests) if new else ():
            answer = read_reply(reply, case := new[reply["id"]], self.wiring)
            self._answers[case] = answer
            yield case, answer
            if answer.fault in OVERRUNS:
                return

    def _limit(self, case: Case) -> dict[str, Any]:
        hurried = self.target.watchable and not self.patient and case.role in NEVER_DONE
        return {"watch": {"seconds": PATIENCE * self.target.timeout}} if hurried else {}

    def answer(self, case: Case) -> Answer:
        return dict(self.ask([case]))[case]

    def watch(self, case: Case, **options: Any) -> Answer:
        options["seconds"] = PATIENCE * self.target.timeout
        (reply,) = self.target.ask([self.request(case) | {"watch": options}])
        return read_reply(reply, case, self.wiring)

    def evidence(self, cases: Sequence[Case], *rounding: Any) -> Evidence:
        """Goes on after an overrun, but not with inputs like that one, nor after too many."""
        waiting = sorted(cases, key=lambda c: LAST.index(c.role) if c.role in LAST else -1)
        answers: dict[Case, Answer] = {}
        borne, dropped = 0, set[str]()
        while waiting and borne < OVERRUNS_BORNE:
            for case, answer in self.ask(waiting):
                answers[case] = answer
                if self.progress:
                    self.progress(len(answers) / len(cases))
                if answer.fault in OVERRUNS:
                    borne += case.role not in (*OPTIONAL, *INSEPARABLE)
                    endless = (*NEVER_DONE, "counter") if case.role in INSEPARABLE else ()
                    dropped |= {case.role, *endless} - {"plain"}
            waiting = [case for case in waiting if case not in answers and case.role not in dropped]
        ordered = sorted(answers, key=_place)
        answers = {
            c: answers[c] for c in ordered if not (c.recent and answers[c].fault == "missing")
        }
        vectors = [a for r in answers.values() for a in (r.a, r.projection) if a is not None]
        watch = self.watch if self.target.watchable else out_of_reach
        return Evidence(answers, Precision.of(vectors, *rounding), self.answer, watch)
