"""Settles how a target is called and read, by its answers to easy inputs, before any judging."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf
from typing import Any

from ..targets import OVERRUNS, Binding, Entry, Program, Target, given_binding, open_target
from ..targets._proposals import (
    TRAINS,
    Proposal,
    Wishes,
    blank_binding,
    proposals,
    role,
    script_entry,
    tiers,
)
from ._answers import Wiring, read_reply
from ._case import Case
from ._readings import EXACT, NOTHING, ROUGH, SEPARATES, classifies, easy_cases, grade
from ._spec import Spec
from ._trial import Trial

EFFORT, WHOLE_EFFORT = 2.0, 12.0  # seconds of the target's work: on one easy input, and on all
LACKING = re.compile(r"--python|NameError|ReferenceError|could not find function|undefined near")
FEW_CALLS = 10  # for an entry point that is not among the likeliest
NO_ENTRY = "It defines no function or class that takes the data and gives weights."


@dataclass(frozen=True)
class Bound:
    target: Target
    wiring: Wiring
    binding: str = ""  # as flags
    entry: str = ""
    conventions: Mapping[str, str] = field(default_factory=dict)
    problem: str = ""  # why there can be no verdict
    command: str = ""  # and then the nearest command line


@contextmanager
def reach(
    implementation: Any,
    spec: Spec,
    wiring: Wiring,
    *,
    labels: str | None = None,
    call: str | None = None,
    set: Mapping[str, Any] | None = None,
    read: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    adapts: bool = False,
    stored: Sequence[Case] = (),
    **limits: Any,
) -> Iterator[Bound]:
    """`stored` are easy inputs to which a file of answers replies. With `adapts`, a function in
    memory need declare nothing, as a source file need not."""
    with closing(open_target(implementation, **limits)) as target:
        given, target.effort = given_binding(target, call, set, read), EFFORT
        if isinstance(target, Program):
            rate = 0.01 if spec.usual_answers else 0.5
            wishes = Wishes(
                arguments or {}, labels, wiring.layout, wiring.bias, wiring.classes, rate
            )
            adapts = adapts or bool(target.path or call or read)
            bound = Search(target, spec, wiring, wishes, given, adapts).settle()
        else:
            bound = _protocol(target, spec, wiring, stored)
        target.effort = inf
        if python := limits.get("python"):
            bound = replace(bound, binding=f"{bound.binding} --python {shlex.quote(str(python))}")
        if bound.problem and isinstance(implementation, str):
            command = f"reflin check {spec.method} {shlex.quote(implementation)} {bound.binding}"
            bound = replace(bound, command=command.strip())
        yield bound


def _bound(target: Target, spec: Spec, wiring: Wiring, binding: Binding, **way: Any) -> Bound:
    """`way` holds the labels and the layout that the binding uses, where they are unusual."""
    flags = [*binding.flags(), *(f"--{name} {value}" for name, value in wiring.declared().items())]
    way = {"bias position" if k == "bias" else k: v for k, v in (wiring.declared() | way).items()}
    usual = ["classes", *["returns"] * (wiring.returns != "counts" or not spec.has_counts)]
    usual += ["bias position"] * wiring.ones_added
    return Bound(
        target, wiring, " ".join(flags), "", {k: str(way[k]) for k in way if k not in usual}
    )


def _miswired(changes: Mapping[str, Any]) -> str:
    words = ", ".join(f"{name}={value!r}" for name, value in changes.items())
    return f"It is miswired: it answers easy inputs rightly only with {words}. Declare that."


def _protocol(target: Target, spec: Spec, wiring: Wiring, stored: Sequence[Case]) -> Bound:
    """A program or a file of answers is held to its declarations, unless others suit it better."""
    others: list[dict[str, Any]] = [{"labels": name} for name in ("pm1", "01", "12")]
    others += [{"layout": "rows"}, {"layout": "columns"}, *({"dimension": d} for d in (2, 3, 4))]
    places: list[dict[str, Any]] = [{}, {"bias": "first" if wiring.bias == "last" else "last"}]
    bound, first, overruns = _bound(target, spec, wiring, Binding()), None, 0
    for changes in (a | b for a, b in product([{}, *others * target.live], places)):
        way, points = replace(wiring, **changes), wiring.returns == "predictions"
        if any(getattr(wiring, k) == v for k, v in changes.items()) or (
            "dimension" in changes and first
        ):
            continue
        cases = {
            c.id: c for c in (easy_cases(way.dimension, way.classes) if target.live else stored)
        }
        replies = target.ask([way.request(spec.method, c, points=points) for c in cases.values()])
        answers = {cases[r["id"]]: read_reply(r, cases[r["id"]], way) for r in replies}
        faults = [answer for answer in answers.values() if answer.fault]
        level = NOTHING if faults else grade(answers)
        if first is None:
            first = level
            if sum(f.fault in ("error", "crash", "shape") for f in faults) == len(cases) > 0:
                bound = replace(
                    bound, problem=f"It may be miswired: no easy input got an answer ({faults[0]})."
                )
        if level > max(first, ROUGH):
            return replace(bound, problem=_miswired(changes))
        overruns += any(fault.fault in OVERRUNS for fault in faults)
        if first >= (EXACT if spec.usual_answers else SEPARATES) or overruns > 2:
            break
    return bound


@dataclass
class Search:
    target: Program
    spec: Spec
    declared: Wiring
    wishes: Wishes
    given: Binding
    adapts: bool  # it was not written for reflin, so that nothing need be declared

    def settle(self) -> Bound:
        target, nearest = self.target, None
        if self.given.call or (self.given.set and not target.name):
            target.effort = inf
            return self._bound(self._tried(Proposal(Entry("", []), self.given.call)))
        for place, tier in enumerate(tiers(target.entries, self.spec.hints)):
            trials = [trial for entry in tier if (trial := self._best(entry, is_first=not place))]
            right = [trial for trial in trials if trial.grade >= SEPARATES]
            if found := right or [trial for trial in trials if trial.is_confirmed]:
                return self._bound(*found)
            if not place:
                nearest = max(trials, key=self._rank, default=None)
        if nearest and (target.name or self._trains(nearest.proposal.entry)):
            target.effort = inf  # it may only be slow
            return self._bound(self._tried(nearest.proposal) if nearest.overran else nearest)
        target.worked = 0
        script = self._best(script_entry(target, self.spec.hints), is_first=True)
        if found := [t for t in (script, nearest) if t and t.grade > NOTHING]:
            return self._bound(found[0])
        problem = f"{NO_ENTRY} Name its data with --set or in --call, and its weights with --read."
        return replace(
            _bound(target, self.spec, self.declared, blank_binding(target)), problem=problem
        )

    def _trains(self, entry: Entry) -> bool:
        """Whether it is named so, or returns something that is named as weights."""
        words = "|".join([*self.spec.hints, TRAINS, "adapter"])
        is_named = re.search(words, entry.method or entry.name, re.I)
        return bool(is_named) or "start" in map(role, entry.outputs)

    def _tried(self, proposal: Proposal) -> Trial:
        wiring = replace(self.declared, labels="pm1", layout="rows")
        edits = {name: value for (_, name), value in proposal.data.items() if not proposal.call}
        binding = replace(self.given, call=proposal.call, set=edits or self.given.set)
        return Trial(self.target, self.spec, proposal, binding, wiring).run()

    def _best(self, entry: Entry, *, is_first: bool) -> Trial | None:
        """The first call that is right on the easy inputs; or else the likeliest."""
        trials, hung = list[Trial](), set[tuple[str, ...]]()
        is_sure = is_first and (bool(self.target.name) or self._trains(entry))
        options = proposals(self.target, entry, self.wishes)
        for proposal in options if is_first else options[:FEW_CALLS]:
            form, answering = proposal.form, next((t for t in trials if t.grade > NOTHING), None)
            way = form.layout, form.labels, form.ones
            is_lacking = (
                entry.name and trials and not trials[0].answers and LACKING.search(trials[0].error)
            )
            if is_lacking or self.target.worked > WHOLE_EFFORT:  # no other call can mend that
                break
            if way in hung or (answering and not self._is_worth(proposal, answering)):
                continue
            # Once one call has answered or hung, another layout must earn its place.
            is_next = not hung and form.layout == (answering or proposal).form.layout
            trial = self._tried(proposal._replace(is_sure=proposal.is_sure and is_sure and is_next))
            trials.append(trial)
            hung |= {way} if trial.overran else set()
            if self._rank(trial)[:4] == (True, True, True, True):
                return self._recoded(trial, options[options.index(proposal) + 1 :])
        sure = [trial for trial in trials if trial.is_sure and trial.grade < SEPARATES]
        if (
            len(sure) > 1
            and (self.adapts or entry.is_model)
            and max(t.grade for t in trials) < SEPARATES
        ):
            return max(sure[:4], key=lambda t: (not t.wiring.dimension, self._echoes(t), t.is_even))
        near = (t for t in trials if t.is_confirmed or t.proposal.missing == options[0].missing)
        return max(near, key=self._rank, default=None)

    def _recoded(self, trial: Trial, later: Sequence[Proposal]) -> Trial:
        """Code for 0 and 1 may separate with ±1 too, as when it takes 2y − 1."""
        way = trial.form._replace(labels="01", values=(), loop="")
        others = [p for p in later if p.form._replace(values=(), loop="") == way]
        if not others or trial.form.labels != "pm1" or trial.grade == EXACT or trial.is_even:
            return trial
        other = self._tried(others[0])
        differs = [*map(str, other.answers.values())] != [*map(str, trial.answers.values())]
        is_better = other.grade > trial.grade or other.is_even
        is_better |= self.adapts and not self.spec.usual_answers
        return other if other.grade >= SEPARATES and differs and is_better else trial

    def _rank(self, trial: Trial) -> tuple[Any, ...]:
        if trial.grade < SEPARATES:  # how near it came
            return False, trial.is_sure, not trial.error, trial.overran or ", line " in trial.error
        is_consistent = "predictions" not in trial.binding.extras or classifies(trial.said)
        is_whole = trial.wiring.dimension == self.declared.dimension
        return True, not self._lacks_ones(trial), is_consistent, is_whole, trial.grade

    def _echoes(self, trial: Trial) -> bool:
        """Whether it predicts in the labels that it was given."""
        return bool(trial.said) and trial.binding.lowest == {"01": 0, "12": 1}.get(
            trial.form.labels
        )

    def _lacks_ones(self, trial: Trial) -> bool:
        """Whether a column of ones may stand in for a bias that it does not have."""
        is_wanted = self.spec.needs_ones or (self.adapts and self.spec.method != "fisher")
        has_bias = trial.form.ones or any(
            not r.fault and (r.a is None or r.a[..., -1].any()) for r in trial.answers.values()
        )
        return (
            is_wanted
            and not has_bias
            and (self.declared.returns, self.declared.bias) == ("weights", "last")
        )

    def _is_worth(self, proposal: Proposal, answering: Trial) -> bool:
        """Code that answers has been given the right kind of thing."""
        form, known = proposal.form, answering.form
        if form.labels != known.labels and answering.is_even and not self.spec.usual_answers:
            return False
        adds_ones = form.ones and not known.ones and form.layout != "normalised"
        is_fixed = answering.wiring.dimension != self.declared.dimension
        is_alike = form.kind == known.kind and (
            proposal.data.keys() == answering.proposal.data.keys() or not answering.is_confirmed
        )
        return is_alike and (not adds_ones or is_fixed or self._lacks_ones(answering))

    def _bound(self, trial: Trial, *rivals: Trial) -> Bound:
        target, form, entry = self.target, trial.form, trial.proposal.entry
        adds_ones = bool(form.ones) and form.layout not in (
            "normalised",
            self.wishes.layout.replace("rows", ""),
        )
        wiring = replace(trial.wiring, ones_added=adds_ones)
        target.binding, target.estimator = target.trimmed(trial.binding), entry.is_model
        way = (
            {"labels": form.labels}
            if form.labels == "12"
            or (form.labels == "01" and not (entry.is_model or wiring.classes))
            else {}
        )
        way |= (
            {"layout": form.layout} if form.layout not in ("rows", "augmented" * adds_ones) else {}
        )
        problem, binding = ("", target.binding) if trial.is_confirmed else self._problem(trial)
        # A function in memory was written for reflin, and is told what it has not declared.
        changes = {
            k: v for k, v in (wiring.declared() | way).items() if v != getattr(self.declared, k)
        }
        free = ("classes", "labelled", "threshold", "counts", *("first", "12") * entry.is_model)
        if not self.adapts and (changes := {k: v for k, v in changes.items() if v not in free}):
            problem = problem or _miswired(changes)
        name = "" if target.name else entry.name if entry.method == "fit" else str(entry)
        if rivals and target.path:
            names = ", ".join(str(t.proposal.entry) for t in (trial, *rivals))
            problem = (
                f"It has several candidates: {names}. Name one, as in {target.path.name}:{entry}."
            )
        bound = _bound(target, self.spec, wiring, binding, **way)
        return replace(bound, entry=name, problem=problem or trial.problem)

    def _problem(self, trial: Trial) -> tuple[str, Binding]:
        """Why there is no verdict, and the nearest binding."""
        binding = trial.binding
        subject = f"`{binding.call}`" if binding.call else "the script"
        if names := trial.proposal.missing:
            flags = " ".join(f"--arg {name}=VALUE" for name in names)
            return (
                f"It needs a value for {', '.join(names)}. Give {flags}, or correct --call.",
                binding,
            )
        if trial.overran:
            advice = "If it is only slow, raise the timeout. Otherwise correct the binding"
            return f"On an easy input, {subject} overran: {trial.error}. {advice}.", binding
        if trial.grade > NOTHING:
            guess = "but reflin had to guess it. Correct the binding, or give it as it is"
            return f"The weights of {subject} do not separate easy inputs, {guess}.", binding
        if trial.error:
            return (
                f"No easy input got an answer. The nearest try was {subject}: {trial.error}",
                binding,
            )
        problem = f"No weights come back from {subject}. Name them in place of W and BIAS."
        if not self.target.watchable:  # Octave and JavaScript hide a function's own variables
            problem += " If need be, make the function return them with --set RESULT=W."
        return problem, replace(binding, read=("W", "BIAS"))
