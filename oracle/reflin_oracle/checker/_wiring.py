"""Settles how a target is called and read, by its answers to easy inputs, before any judging."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, NamedTuple

from ..targets import OVERRUNS, Binding, Entry, Program, Target, given_binding, open_target
from ..targets._proposals import MUCH, TRAINS, Proposal, Wishes, helps, proposals, role, tiers
from ._answers import CHOICES, Wiring, read_reply
from ._case import Case
from ._readings import EXACT, NOTHING, ROUGH, SEPARATES, SIZED, easy_cases, grade
from ._spec import Spec
from ._trial import Trial, try_call

EFFORT = 2.0  # seconds of work on an easy input, for a call that is only being tried
OVERRUNS_BORNE, MOST_ENTRIES, SAME_ERRORS = 4, 12, 10
NO_ENTRY = "It defines no function or class that could take the data."
TOPICS = {"bias": "bias position"}  # as conventions are named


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
        given = given_binding(target, call, set, read)
        if not isinstance(target, Program):
            yield _protocol(target, spec, wiring, stored, adapts=adapts)
            return
        rate = 0.01 if spec.usual_answers else 0.5
        ones = "first" if wiring.bias == "first" else "last"
        wishes = Wishes(arguments or {}, labels, wiring.layout, ones, wiring.classes, rate)
        search = Search(target, spec, wiring, wishes, given, adapts or bool(target.path))
        bound = search.settle()
        if limits.get("python"):
            bound = replace(
                bound, binding=f"{bound.binding} --python {shlex.quote(str(limits['python']))}"
            )
        if bound.problem and isinstance(implementation, str):
            command = f"reflin check {spec.method} {shlex.quote(implementation)} {bound.binding}"
            bound = replace(bound, command=command.strip())
        yield bound


def _flags(declared: Mapping[str, Any]) -> list[str]:
    return [f"--{name} {value}" for name, value in declared.items()]


def _conventions(declared: Mapping[str, Any], spec: Spec) -> dict[str, str]:
    is_unusual = declared.get("returns") == "counts" and spec.has_counts
    shown = {k: v for k, v in declared.items() if k != "classes" and (k != "returns" or is_unusual)}
    return {TOPICS.get(name, name): str(value) for name, value in shown.items()}


def _undeclared(changes: Mapping[str, Any]) -> str:
    words = ", ".join(f"{name}={value!r}" for name, value in changes.items())
    return f"It is miswired: it answers easy inputs rightly only with {words}. Declare that."


def _protocol(
    target: Target, spec: Spec, wiring: Wiring, stored: Sequence[Case], *, adapts: bool
) -> Bound:
    """A program or a file of answers is held to what was declared, unless it answers better so."""

    def tried(way: Wiring) -> tuple[int, str]:
        cases = {
            c.id: c for c in (easy_cases(way.dimension, way.classes) if target.live else stored)
        }
        points = way.returns == "predictions"
        replies = target.ask([way.request(spec.method, c, points=points) for c in cases.values()])
        answers = {cases[r["id"]]: read_reply(r, cases[r["id"]], way) for r in replies}
        faults = [answer for answer in answers.values() if answer.fault]
        overruns.extend(answer for answer in faults if answer.fault in OVERRUNS)
        failed = [a.detail for a in faults if a.fault in ("error", "crash", "shape")]
        return (NOTHING if faults else grade(answers)), (
            failed[0] if len(failed) == len(cases) > 0 else ""
        )

    overruns: list[Any] = []
    bound = Bound(target, wiring, " ".join(_flags(wiring.declared())))
    bound = replace(bound, conventions=_conventions(wiring.declared(), spec))
    first, failure = tried(wiring)
    places = [{}, {"bias": "first" if wiring.bias == "last" else "last"}]
    others: list[dict[str, Any]] = [{}]
    if target.live:
        others += [{"labels": name} for name in CHOICES["labels"] if name != wiring.labels]
        others += [{"layout": name} for name in ("rows", "columns") if name != wiring.layout]
        others += [{"dimension": d} for d in (2, 3, 4) if first == NOTHING and not wiring.dimension]
    target.effort = EFFORT
    for changes in [other | place for other in others for place in places][1:]:
        if first >= (EXACT if spec.usual_answers else SEPARATES) or len(overruns) >= OVERRUNS_BORNE:
            break
        if tried(way := replace(wiring, **changes))[0] > max(first, ROUGH):
            bound = replace(bound, wiring=way, problem="" if adapts else _undeclared(changes))
            failure = ""
            break
    target.effort = inf
    if failure:
        return replace(
            bound, problem=f"It may be miswired: no easy input got an answer ({failure})."
        )
    return bound


class Found(NamedTuple):
    entry: Entry
    proposal: Proposal
    trial: Trial

    @property
    def is_confirmed(self) -> bool:
        """The more of a binding is guessed, the better its answers must be."""
        return self.trial.grade >= max(self.proposal.doubt, self.trial.doubt)


@dataclass
class Search:
    target: Program
    spec: Spec
    declared: Wiring
    wishes: Wishes
    given: Binding
    adapts: bool  # it was not written for reflin, so that nothing need be declared
    overruns: int = 0

    def settle(self) -> Bound:
        target, given = self.target, self.given
        if given.call or (given.set and not target.name):
            return self._bound(self._tried(Entry("", []), Proposal(given.call)))
        best, count = None, 0
        for place, tier in enumerate(tiers(target.entries, self.spec.hints)):
            tier, count = tier[: max(MOST_ENTRIES - count, 0)], count + len(tier)
            found = [x for entry in tier if (x := self._best(entry, is_first=not place))]
            top = max((x.trial.grade for x in found if x.is_confirmed), default=NOTHING)
            confirmed = [x for x in found if x.is_confirmed and x.trial.grade >= min(top, ROUGH)]
            if len(confirmed) > 1:
                return self._several(confirmed)
            if confirmed:
                return self._bound(confirmed[0])
            best = best or max(found, key=lambda x: x.trial.progress, default=None)
        if best and best.trial.fault in OVERRUNS and not best.proposal.missing:
            best = self._tried(best.entry, best.proposal)  # it may only be slow
        is_near = best and (
            target.name or best.trial.grade > NOTHING or not helps(best.entry, self.spec.hints)
        )
        return self._bound(best) if best and is_near else self._script()

    def _best(self, entry: Entry, *, is_first: bool) -> Found | None:
        """The likeliest of the calls that answer best."""
        target, options = self.target, proposals(self.target, entry, self.wishes)
        is_named = target.name or re.search(
            "|".join([*self.spec.hints, TRAINS, "adapter"]), str(entry), re.I
        )
        least = SIZED if is_first and is_named else ROUGH if is_first or is_named else SEPARATES
        best, errors, hung = None, [], list[tuple[str, ...]]()
        for proposal in options:
            way = proposal.form.layout, proposal.form.labels, proposal.form.ones
            if self.overruns >= OVERRUNS_BORNE or (best and self._suffices(best, proposal)):
                break
            if way in hung or (best and not self._is_worth(proposal, best)):
                continue
            target.effort, doubt = EFFORT, max(proposal.doubt, SEPARATES if hung else least)
            found = self._tried(entry, proposal._replace(doubt=doubt))
            target.effort = inf
            if found.trial.fault in OVERRUNS:
                self.overruns, hung = self.overruns + 1, [*hung, way]
            best = found if not best or self._rank(found) > self._rank(best) else best
            errors.append(found.trial.error)
            if errors[0] and errors == errors[:1] * SAME_ERRORS:  # so the call is not the cause
                break
        if best and options[0].missing and not best.is_confirmed:
            return best._replace(proposal=options[0])
        return best

    def _tried(self, entry: Entry, proposal: Proposal) -> Found:
        binding = replace(self.given, call=proposal.call)
        wiring = replace(self.declared, labels="pm1", layout="rows")
        return Found(
            entry, proposal, try_call(self.target, self.spec, binding, wiring, entry, proposal.form)
        )

    def _rank(self, found: Found) -> tuple[Any, ...]:
        trial = found.trial
        if not found.is_confirmed:
            return False, trial.progress
        is_whole = not trial.wiring.dimension
        if trial.grade >= SEPARATES:
            return True, True, trial.is_consistent, trial.grade, is_whole, trial.echoes
        if not (self.adapts or found.entry.is_model):  # it was written for the first call
            return True, False
        return True, False, trial.is_even, trial.echoes, trial.is_consistent, trial.grade, is_whole

    def _suffices(self, best: Found, following: Proposal) -> bool:
        trial, enough = best.trial, EXACT if self.spec.usual_answers else SEPARATES
        is_whole = trial.is_consistent and trial.wiring.dimension == self.declared.dimension
        return (trial.grade >= enough and is_whole and not self._lacks_ones(best)) or (
            trial.grade >= SEPARATES and following.doubt > best.proposal.doubt + 1
        )

    def _lacks_ones(self, found: Found) -> bool:
        """Whether a column of ones may stand in for the bias that it does not have."""
        is_wanted = self.spec.needs_ones or (self.adapts and self.spec.method != "fisher")
        has_none = found.trial.has_no_bias and self.declared.returns == "weights"
        return is_wanted and has_none and self.declared.bias != "none"

    def _is_worth(self, proposal: Proposal, best: Found) -> bool:
        """Once it has answered, only calls that are about as likely are tried."""
        if best.trial.grade == NOTHING or proposal.form.ones == best.proposal.form.ones != "":
            return True
        if (
            proposal.form.ones
            and proposal.form.layout != "normalised"
            and not self._lacks_ones(best)
        ):
            return best.trial.wiring.dimension != self.declared.dimension
        is_near = proposal.form.doubt < MUCH or proposal.form.doubt == best.proposal.form.doubt
        is_recoded = (
            proposal.form.labels == "12" and proposal.form.layout == best.proposal.form.layout
        )
        return is_near or is_recoded or (self.adapts and best.trial.grade < SEPARATES)

    def _bound(self, found: Found) -> Bound:
        target, (entry, _, trial), form = self.target, found, found.proposal.form
        was_declared = self.declared.layout == "augmented" or form.layout == "normalised"
        wiring = replace(trial.wiring, ones_added=bool(form.ones) and not was_declared)
        target.binding, target.estimator = target.trimmed(trial.binding), entry.is_model
        flags = [*target.binding.flags(), *_flags(wiring.declared())]
        way = wiring.declared() | {"labels": form.labels, "layout": form.layout}
        usual = {"labels": "01" if entry.is_model or wiring.classes else "pm1", "layout": "rows"}
        way = {k: v for k, v in way.items() if v != usual.get(k) and (k, v) != ("labels", "pm1")}
        if wiring.ones_added:
            way = {k: v for k, v in way.items() if v not in ("augmented", "first")}
        name = (
            ""
            if target.name or not entry.name
            else entry.name
            if entry.method == "fit"
            else str(entry)
        )
        bound = Bound(target, wiring, " ".join(flags), name, _conventions(way, self.spec))
        if not found.is_confirmed or trial.problem:
            problem, flags = self._problem(found, flags)
            return replace(bound, problem=problem, binding=" ".join(flags))
        free = ("labels", "bias") if entry.is_model else ()
        changes = {
            key: value
            for key, value in way.items()
            if value
            not in (getattr(self.declared, key), "classes", "labelled", "threshold", "counts")
            and key not in free
        }
        if changes and not (self.adapts or self.given.call or self.given.read):
            return replace(bound, problem=_undeclared(changes))
        return bound

    def _problem(self, found: Found, flags: list[str]) -> tuple[str, list[str]]:
        """Why there is no verdict, and the flags of the nearest binding."""
        _, proposal, trial = found
        subject = f"`{trial.binding.call}`" if proposal.call else "the script"
        if names := proposal.missing:
            flags = [*self.given.flags(), *(f"--arg {name}=VALUE" for name in names)]
            return (
                f"It needs a value for {', '.join(names)}. Give {' '.join(flags)}, or write the call with --call.",
                flags,
            )
        if trial.problem:
            return trial.problem, flags
        if trial.fault in OVERRUNS:
            advice = "If it is only slow, raise the timeout. Otherwise correct --call"
            return f"On an easy input, {subject} overran: {trial.error}. {advice}.", flags
        if trial.error:
            return (
                f"No easy input got an answer. The nearest try, {subject}, failed: {trial.error}",
                flags,
            )
        if trial.grade == NOTHING:
            reason = f"{subject} runs, but no weights come back. Name them in place of W and BIAS."
            return reason, [
                *replace(trial.binding, read=("W", "BIAS")).flags(),
                *_flags(self.declared.declared()),
            ]
        return (
            f"The nearest try, {subject}, gives weights that do not separate easy inputs, but "
            "reflin had to guess how to call it or to read it."
            " Correct the binding, or give it as it is."
        ), flags

    def _several(self, found: Sequence[Found]) -> Bound:
        names, file = (
            [str(x.entry) for x in found],
            self.target.path.name if self.target.path else "",
        )
        problem = (
            f"It has several candidates: {', '.join(names)}. Name one, as in {file}:{names[0]}."
        )
        return replace(self._bound(found[0]), entry="", problem=problem)

    def _script(self) -> Bound:
        """For a file with nothing to call."""
        target = self.target
        variables = target.text(target.source).variables()
        models = [e for e in target.entries if e.made_with == [] and re.search(TRAINS, e.method)]
        if models:
            variables = re.findall(r"\b(?:self|this)\.(\w+)", target.source)

        def first(kind: str, otherwise: str) -> str:
            return next((name for name in variables if role(name) == kind), otherwise)

        data = {first("samples", "SAMPLES"): "X", first("labels", "LABELS"): "t"}
        binding = Binding(set=data, read=[first("start", "W"), first("bias", "BIAS")])
        if models:
            given = "".join(f"; model.{name} = {value}" for name, value in data.items())
            binding = Binding(target.spelled(models[0], {}).replace("; ", f"{given}; "))
        problem = (
            f"{NO_ENTRY} Name the variables that "
            "hold its data and its weights, with --set and --read or with --call."
        )
        return Bound(target, self.declared, " ".join(binding.flags()), problem=problem)
