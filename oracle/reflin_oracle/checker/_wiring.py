"""Settles how a target is called and read, by its answers to easy inputs, before any judging."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from ..targets import OVERRUNS, Binding, Program, Target, given_binding, open_target
from ..targets._binding import Entry
from ..targets._forms import LOWEST, Proposal, Wishes, role
from ..targets._proposals import TRAINS, blank_binding, calls, tiers
from ..targets._scripts import replacements
from ._answers import Answer, Wiring, read_reply
from ._case import Case
from ._readings import EXACT, NOTHING, ROUGH, SEPARATES, classifies, easy_cases, grade
from ._spec import Spec
from ._trial import Trial

EFFORT, WHOLE_EFFORT = 2.0, 12.0  # seconds of the target's work: on one easy input, and on all
FEW_CALLS = 30  # for an entry point that nothing shows to be a trainer
NO_ENTRY = "It defines no function or class that takes the data and gives weights."
BY_CLASS = (
    "With the labels in one column, its predictions are wrong. If it takes a column for each "
    "class, add --classes 3. If not, give the binding below as it is."
)
CHOSEN = (
    "reflin chose which of its variables to replace, so a failure may be reflin's doing. If the "
    "binding below is right, give it as it is. With that binding:"
)


@dataclass(frozen=True)
class Bound:
    target: Target
    wiring: Wiring
    binding: str = ""  # as flags
    entry: str = ""
    conventions: Mapping[str, str] = field(default_factory=dict)
    problem: str = ""  # why there can be no verdict
    caveat: str = ""  # why a failure is no verdict
    command: str = ""  # and then the nearest command line
    may_take_signs: bool = False  # it is given 0 and 1, but the easy inputs allow ±1 too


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
            declared = labels, wiring.layout, wiring.bias, wiring.classes
            wishes = Wishes(arguments or {}, *declared, 0.01 if spec.usual_answers else 0.5)
            adapts = adapts or bool(target.path or call or read)
            bound = Search(target, spec, wiring, wishes, given, adapts).settle()
        else:
            bound = _protocol(target, spec, wiring, stored)
        target.effort = inf
        if python := limits.get("python"):
            bound = replace(bound, binding=f"{bound.binding} --python {shlex.quote(str(python))}")
        if (bound.problem or bound.caveat) and isinstance(implementation, str):
            command = f"reflin check {spec.method} {shlex.quote(implementation)} {bound.binding}"
            bound = replace(bound, command=command.strip())
        yield bound


def _bound(target: Target, spec: Spec, wiring: Wiring, binding: Binding, **way: Any) -> Bound:
    """`way` holds the labels and the layout that the binding uses, where they are unusual."""
    flags = [*binding.flags(), *(f"--{name} {value}" for name, value in wiring.declared().items())]
    way = {"bias position" if k == "bias" else k: v for k, v in (wiring.declared() | way).items()}
    usual = ["classes", *["returns"] * (wiring.returns != "counts" or not spec.has_counts)]
    usual += ["bias position"] * wiring.ones_added
    conventions = {topic: str(words) for topic, words in way.items() if topic not in usual}
    return Bound(target, wiring, " ".join(flags), "", conventions)


def _miswired(changes: Mapping[str, Any]) -> str:
    words = ", ".join(f"{name}={value!r}" for name, value in changes.items())
    return f"It is miswired: it answers easy inputs rightly only with {words}. Declare that."


def _protocol(target: Target, spec: Spec, wiring: Wiring, stored: Sequence[Case]) -> Bound:
    """A program or a file of answers is held to its declarations, unless others suit it better."""

    def answers(way: Wiring) -> dict[Case, Answer]:
        easy = easy_cases(spec, way) if target.live else stored
        cases, points = {case.id: case for case in easy}, wiring.returns == "predictions"
        replies = target.ask([way.request(spec.method, case, points=points) for case in easy])
        return {cases[r["id"]]: read_reply(r, cases[r["id"]], way) for r in replies}

    bound, first = _bound(target, spec, wiring, Binding()), answers(wiring)
    faults = [answer for answer in first.values() if answer.fault]
    level, overruns = NOTHING if faults else grade(first), sum(f.fault in OVERRUNS for f in faults)
    others: list[dict[str, Any]] = [{"labels": name} for name in LOWEST]
    others += [{"layout": "rows"}, {"layout": "columns"}]
    others += [{"dimension": d} for d in (2, 3, 4) if not level]
    moved = {"bias": "first" if wiring.bias == "last" else "last"}
    for changes in (x for way in [{}, *others * target.live] for x in (way, way | moved) if x):
        if level >= (EXACT if spec.usual_answers else SEPARATES) or overruns > 2:
            break
        if not any(getattr(wiring, name) == value for name, value in changes.items()):
            found = answers(replace(wiring, **changes))
            if grade(found) > max(level, ROUGH) and not any(r.fault for r in found.values()):
                return replace(bound, problem=_miswired(changes))
            overruns += any(r.fault in OVERRUNS for r in found.values())
    if sum(f.fault in ("error", "crash", "shape") for f in faults) == len(first) > 0:
        problem = f"It may be miswired: no easy input got an answer ({faults[0]})."
        return replace(bound, problem=problem)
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
        """By the user's binding; or else by a call of an entry; or else by the file as a script."""
        target, nearest, script = self.target, None, None
        if self.given.call or (self.given.set and not target.name):
            target.effort = inf
            return self._bound(self._tried(Proposal(self.given, is_sure=True)))
        for place, tier in enumerate(tiers(target.entries, self.spec.hints)):
            trials = []
            for entry in tier:
                is_sure = not place and self._trains(entry)
                options = calls(target, entry, self.wishes)
                trials += self._best(
                    options[: None if is_sure else FEW_CALLS // (place + 1)], is_sure
                )
            right = [trial for trial in trials if trial.grade >= SEPARATES]
            if found := right or [trial for trial in trials if trial.is_confirmed]:
                return self._bound(*found)
            nearest = nearest if place else max(trials, key=self._rank, default=None)
        if target.path and not target.name:
            target.effort *= 2  # a script does more than train
            options, target.worked = replacements(target, self.spec.hints, self.wishes), 0
            script = next(iter(self._best(options, False)), None)
        if script and script.is_confirmed:
            return replace(self._bound(script), caveat=CHOSEN)
        if nearest and self._trains(nearest.proposal.entry):
            target.effort = inf  # it may only be slow
            return self._bound(self._tried(nearest.proposal) if nearest.overran else nearest)
        if found := [trial for trial in (script, nearest) if trial and trial.grade > NOTHING]:
            return self._bound(found[0])
        problem = f"{NO_ENTRY} Name its data with --set or in --call, and its weights with --read."
        bound = _bound(target, self.spec, self.declared, blank_binding(target))
        return replace(bound, problem=problem)

    def _trains(self, entry: Entry) -> bool:
        """Whether the user or its name says so, or it returns something named as weights."""
        words = "|".join([*self.spec.hints, TRAINS, "adapter"])
        is_named = self.target.name or re.search(words, entry.method or entry.name, re.I)
        return bool(is_named) or "start" in map(role, entry.outputs)

    def _tried(self, proposal: Proposal) -> Trial:
        """Code that answers for only one number of features is tried again on that alone."""
        width = self.declared.dimension or proposal.dimension
        wiring = replace(self.declared, labels="pm1", layout="rows", dimension=width)
        binding = replace(proposal.binding, set=proposal.binding.set or self.given.set)
        proposal = proposal._replace(binding=replace(binding, read=self.given.read))
        trial = Trial(self.target, self.spec, proposal, wiring)
        if width or len(widths := {case.X.shape[1] for case in trial.answers}) != 1:
            return trial
        return Trial(self.target, self.spec, proposal, replace(wiring, dimension=widths.pop()))

    def _best(self, options: Sequence[Proposal], is_sure: bool) -> list[Trial]:
        """The first that is right on the easy inputs; or else the likeliest, if there is one."""
        trials, hung = list[Trial](), set[Any]()
        for k, proposal in enumerate(options):
            form, answering = proposal.form, next((t for t in trials if t.grade > NOTHING), None)
            way = (*form[:4], *proposal.binding.set)
            if self.target.worked > WHOLE_EFFORT or (trials and self._is_hopeless(trials[-1])):
                break
            if way in hung or (answering and not self._is_worth(proposal, answering)):
                continue
            # Once one call has answered or hung, another layout must earn its place.
            is_next = not hung and form.word == (answering or proposal).form.word
            trial = self._tried(proposal._replace(is_sure=proposal.is_sure and is_sure and is_next))
            trials.append(trial)
            hung |= {way} if trial.overran else set()
            if all(self._rank(trial)[:4]):
                return [self._recoded(trial, options[k + 1 :])]
        sure = [trial for trial in trials if trial.is_sure][:4]
        is_open = sure and (self.adapts or sure[0].proposal.entry.is_model)
        if is_open and max(trial.grade for trial in trials) < SEPARATES:  # which labels it takes
            return [max(sure, key=lambda t: (not t.wiring.dimension, self._echoes(t), t.is_even))]
        near = [t for t in trials if t.is_confirmed or t.proposal.missing == options[0].missing]
        return sorted(near, key=self._rank, reverse=True)[:1]

    def _is_hopeless(self, trial: Trial) -> bool:
        """It lacks a library or a function, which no other call can mend."""
        name = re.search(self.target.source.undefined, trial.error)
        is_lacking = "--python" in trial.error or (
            name and name[1] not in self.target.source.variables
        )
        return bool(is_lacking and trial.proposal.entry.name and not trial.answers)

    def _recoded(self, trial: Trial, later: Sequence[Proposal]) -> Trial:
        """Code for 0 and 1 may separate with ±1 too, as when it takes 2y − 1."""
        others = [p for p in later if p.form == trial.form._replace(labels="01")]
        is_known = trial.form.labels != "pm1" or trial.proposal.dimension or trial.grade == EXACT
        if not others or is_known or trial.is_even:
            return trial
        other = self._tried(others[0])
        differs = [*map(str, other.answers.values())] != [*map(str, trial.answers.values())]
        is_shown = other.grade > trial.grade or other.is_even
        is_better = is_shown or (self.adapts and not self.spec.usual_answers)
        other.may_take_signs = not is_shown
        return other if other.grade >= SEPARATES and differs and is_better else trial

    def _rank(self, trial: Trial) -> tuple[Any, ...]:
        if trial.grade < SEPARATES:  # how near it came
            return False, trial.is_sure, not trial.error, trial.overran or ", line " in trial.error
        is_consistent = "predictions" not in trial.binding.extras or classifies(trial.said)
        is_whole = (
            trial.wiring.dimension == self.declared.dimension or not trial.proposal.entry.name
        )
        return True, not self._lacks_ones(trial), is_consistent, is_whole, trial.grade

    def _echoes(self, trial: Trial) -> bool:
        """Whether it predicts in the labels that it was given."""
        lowest = trial.binding.lowest
        return bool(trial.said) and LOWEST[trial.form.labels] == (-1 if lowest is None else lowest)

    def _lacks_ones(self, trial: Trial) -> bool:
        """Whether a column of ones may stand in for a bias that it does not have."""
        is_wanted = self.spec.needs_ones or (self.adapts and self.spec.method != "fisher")
        is_wanted &= (self.declared.returns, self.declared.bias) == ("weights", "last")
        biases = (r.a is None or r.a[..., -1].any() for r in trial.answers.values() if not r.fault)
        return is_wanted and not (trial.form.ones or any(biases))

    def _is_worth(self, proposal: Proposal, answering: Trial) -> bool:
        """Code that answers has been given the right kind of thing."""
        form, known = proposal.form, answering.form
        if proposal.slots != answering.proposal.slots and not answering.is_confirmed:
            return True
        is_closed = self.spec.usual_answers and not self.spec.may_diverge
        if form.labels != known.labels and answering.is_even and not is_closed:
            return False
        adds_ones = form.ones and not known.ones and form.layout != "normalised"
        is_fixed = answering.wiring.dimension != self.declared.dimension
        is_alike = (form.kind, proposal.slots) == (known.kind, answering.proposal.slots)
        is_alike &= self.adapts or form.shape == known.shape
        return is_alike and (not adds_ones or is_fixed or self._lacks_ones(answering))

    def _bound(self, trial: Trial, *rivals: Trial) -> Bound:
        target, form, entry = self.target, trial.form, trial.proposal.entry
        adds_ones = bool(form.ones) and form.word not in ("normalised", self.wishes.layout)
        adds_ones &= not trial.proposal.dimension  # or else its own data had them
        wiring = replace(trial.wiring, ones_added=adds_ones)
        target.binding, target.estimator = _trimmed(trial.binding, entry), entry.is_model
        usual = [
            "pm1",
            "rows",
            "augmented" * adds_ones,
            "01" * bool(entry.is_model or wiring.classes),
        ]
        way = {
            k: x for k, x in {"labels": form.labels, "layout": form.word}.items() if x not in usual
        }
        problem, binding = ("", target.binding) if trial.is_confirmed else self._problem(trial)
        # A function in memory was written for reflin, and is told what it has not declared.
        free = ("classes", "labelled", "threshold", "counts", *("first", "12") * entry.is_model)
        found = (wiring.declared() | way).items()
        changes = {k: x for k, x in found if x not in (getattr(self.declared, k), *free)}
        if changes and not (self.adapts or problem):
            problem = _miswired(changes)
        if form.shape != "{0}" and not wiring.classes and trial.said and not classifies(trial.said):
            problem = problem or BY_CLASS
        if rivals and target.path:
            names = ", ".join(str(t.proposal.entry) for t in (trial, *rivals))
            example = f"{target.path.name}:{entry}"
            problem = f"It has several candidates: {names}. Name one, as in {example}."
        name = "" if target.name else entry.name if entry.method == "fit" else str(entry)
        bound = _bound(target, self.spec, wiring, binding, **way)
        problem = problem or trial.problem
        return replace(bound, entry=name, problem=problem, may_take_signs=trial.may_take_signs)

    def _problem(self, trial: Trial) -> tuple[str, Binding]:
        """Why there is no verdict, and the nearest binding."""
        binding, names = trial.binding, trial.proposal.missing
        subject = f"`{binding.call}`" if binding.call else "the script"
        if names:
            flags = " ".join(f"--arg {name}=VALUE" for name in names)
            problem = f"It needs a value for {', '.join(names)}. Give {flags}, or correct --call."
        elif trial.overran:
            advice = "If it is only slow, raise the timeout. Otherwise correct the binding"
            problem = f"On an easy input, {subject} overran: {trial.error}. {advice}."
        elif trial.grade > NOTHING:
            guess = "but reflin had to guess it. Correct the binding, or give it as it is"
            problem = f"The weights of {subject} do not separate easy inputs, {guess}."
        elif trial.error:
            problem = f"No easy input got an answer. The nearest try was {subject}: {trial.error}"
        else:
            problem = f"No weights come back from {subject}. Name them in place of W and BIAS."
            binding = replace(binding, read=("W", "BIAS"))
        return problem, binding


def _trimmed(binding: Binding, entry: Entry) -> Binding:
    """Without the last results of an Octave function, if unread: a count is not always set."""
    read = "|".join(re.findall(r"\w+", " ".join(binding.read)))
    unread = rf"(, (?!({read})\b)\w+)+(?=\] = {entry.name}\()"
    return replace(binding, call=re.sub(unread, "", binding.call)) if read else binding
