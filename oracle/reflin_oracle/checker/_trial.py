"""Tries one proposal on the easy inputs, and completes its binding from what comes back."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..targets import OVERRUNS, Binding, Program
from ..targets._binding import AXES, POINTS, as_reply, name_in
from ..targets._forms import Form, Proposal, role
from ..targets._process import Message
from . import _readings
from ._answers import Wiring, read_reply
from ._case import Case
from ._readings import NOTHING, SEPARATES, Answers, Reader, classifies, easy_cases, numbers
from ._spec import Spec

FURTHER_KEYS = ("separable", "error", "predictions", "trace", "start", "projection")
NEGATED = (
    "Its second value separates easy inputs only when it is subtracted. If it is a threshold, add "
    "--bias threshold. If it is a bias, its sign is wrong: give the binding below as it is."
)
Ran = Mapping[Case, Message]  # on each input that it got through, the value of each expression


class Trial:
    def __init__(self, target: Program, spec: Spec, proposal: Proposal, wiring: Wiring) -> None:
        self.target, self.spec, self.proposal, self.wiring = target, spec, proposal, wiring
        self.binding, self.form = proposal.binding, proposal.form
        self.answers: Answers = {}  # by its weights, or else by its predictions
        self.said: Answers = {}  # by its predictions
        self.is_sure = False  # nothing was guessed, so that wrong answers are its own
        self.error, self.overran, self.may_take_signs = "", False, False
        self.problem = ""  # that stands in the way of a verdict, whatever the answers
        self._run()
        self.grade = _readings.grade(self.answers)
        self.is_confirmed = self.grade >= SEPARATES or self.is_sure

    def _run(self) -> None:
        source, (entry, is_sure) = self.target.source, (self.proposal.entry, self.proposal.is_sure)
        call, given = self.binding.call, self.binding.read
        owner = [entry.name] * (entry.is_model and not entry.is_class)
        made = [*owner, *source.of(call).variables, "result"]
        ran: Ran = {key: {} for key in easy_cases(self.spec, self.wiring)}
        reading = None
        if call or given:
            if not (ran := self._evaluated(self.binding, [*given, *made], ran)):
                return
            self._predict({root: next(iter(ran.values()))[root].get("value") for root in made}, ran)
            reader = self._reader(ran, given or made)
            reading = reader.best(counts=self.spec.has_counts, ones=self.form.ones)
            reading = reader.reading(*given) if len(given) > 1 else reading
        is_plain = given or not entry.is_model or (reading and reading.is_named)
        self.is_sure = is_sure and bool(reading and is_plain)
        if not (reading or given or self.said) and self.target.path:  # they may stay inside
            names = [*source.variables, *(parameter.name for parameter in entry.parameters)]
            inside = self._evaluated(replace(self.binding, read=names), names, ran)
            reader = self._reader(inside, names)
            reading = reader.best(counts=False, ones=self.form.ones)
            meant = (x for found in inside.values() for k, x in found.items() if role(k) == "start")
            self.error = self.error or next((x.get("error", "") for x in meant if not call), "")
        if not reading or self.wiring.returns == "predictions":
            refuses = all(found.get("result") == {"value": None} for found in ran.values())
            if refuses and self.spec.needs_ones and entry.outputs and not self.said:
                self.binding = replace(self.binding, read=given or ["result"])
            self.answers = self.said
            self.is_sure = is_sure and bool(self.said or self.binding.read != given)
        else:
            shapes = (np.shape(found.get(reading.read[0], 0)) for found in reader.values.values())
            turned = any(len(s) == 2 and s[0] != s[1] == self.wiring.classes for s in shapes)
            self.binding = replace(self.binding, read=reading.read, turned=turned)
            self.answers, self.wiring = reading.answers, reading.wiring
            self.is_sure &= reading.grade > NOTHING or bool(
                reading.answers and not self.target.path
            )
            if self.target.path and len(reading.read) > len(given) + 1 and not reading.predicts:
                subtracted = reader.reading(*reading.read, bias="threshold").answers
                self.problem = NEGATED * (classifies(subtracted) and not classifies(self.answers))
        if self.binding.read and not _readings.grade(self.answers) and (self.answers or given):
            detail = self.answers or self._answers(Binding(read=given), ran)
            self.error = str(next(iter(detail.values())))

    @cached_property
    def is_even(self) -> bool:
        """Whether it treats the classes alike, as code does only with the labels it expects."""
        case, a = next(((c, r.a) for c, r in self.answers.items() if not c.classes), (None, None))
        if not case or a is None or not a.any():
            return False
        binding = replace(self.binding, extras={})
        ran = copy(self)._evaluated(binding, binding.read, [replace(case, t=-case.t)])
        found = self._answers(binding, ran).values()
        return any(r.a is not None and np.abs(r.a + a).max() <= np.abs(a).max() / 10 for r in found)

    def _request(self, case: Case) -> Message:
        return self.wiring.request(self.spec.method, case, points=True)

    def _evaluated(self, binding: Binding, asked: Sequence[str], cases: Iterable[Case]) -> Ran:
        ran: dict[Case, Message] = {}
        for case in cases:
            reply = self.target.evaluate(binding, self._request(case), asked)
            self.error = self.error or reply.get("error", "")
            if reply.get("fault") in OVERRUNS:
                self.error, self.overran = reply["error"], True
                return {}
            ran |= {case: reply["values"]} if "values" in reply else {}
        return ran

    def _answers(self, binding: Binding, ran: Ran) -> Answers:
        replies = {case: as_reply(binding, self._request(case), ran[case]) for case in ran}
        return {case: read_reply(reply, case, self.wiring) for case, reply in replies.items()}

    def _reader(self, ran: Ran, roots: Sequence[str]) -> Reader:
        source, outputs, values = self.target.source, self.proposal.entry.outputs, {}
        has_axes = self.spec.method == "fisher" and not (self.wiring.classes or self.binding.read)
        for case, found in ran.items():
            arrays = dict(pair for x in roots for pair in numbers(found[x].get("value"), x))
            values[case] = _readings.gathered(arrays, source.say, has_axes)
        names = {f"result[{k}]": name for k, name in enumerate(outputs) if len(outputs) > 1}
        names |= {name: name for name in source.of(self.binding.call).variables}
        is_settled = self.spec.usual_answers or self.binding.read or self.wiring.classes
        may_subtract = bool(self.target.path and not is_settled)
        return Reader(values, self.wiring, source, names, self.said, may_subtract)

    def _predict(self, trees: Message, cases: Iterable[Case]) -> None:
        """Adds to the binding whatever it offers beside weights: above all, its way to predict."""
        say, extras = self.target.source.say, dict[str, str]()
        for root, tree in trees.items():
            keys = {name_in(key) for key in tree} if isinstance(tree, dict) else set()
            if keys & {"weights", *FURTHER_KEYS} and not self.proposal.entry.is_model:
                present = {*FURTHER_KEYS[:2], *keys}
                extras |= {k: say["key"].format(root, k) for k in FURTHER_KEYS if k in present}
            if keys & {"transform", "scaling"} and self.spec.method == "fisher":
                extras["projection"] = say.get("transform", "0").format(root, AXES)
        own = extras.pop("predictions", None)
        ways, base = {own: True} if own else dict(self._ways(trees)), replace(self.binding, read=())
        asked, base = [*ways, *extras.values()], replace(base, extras=extras)
        ran = copy(self)._evaluated(base, asked, cases) if asked else {}
        options = {text: self._predicting(base, text, ran) for text in ways}
        raises = ran and all("error" in found[text] for found in ran.values() for text in ways)
        found = [x for x in options.values() if classifies(x[1])]
        found += [x for text, x in options.items() if ways[text] and (x[1] or raises)]
        axes = {c: r for c, r in self._answers(base, ran).items() if not (r.fault or r.is_empty)}
        binding, self.said = [*found, (base, axes)][0]
        self.binding = replace(binding, read=self.binding.read)

    def _predicting(self, binding: Binding, text: str, ran: Ran) -> tuple[Binding, Answers]:
        values = (a for found in ran.values() for _, a in numbers(found[text].get("value"), ""))
        seen, K = {x for array in values for x in array.flat}, self.wiring.classes or 2
        lowest = 0 if seen in ({0}, {*range(K)}) else 1 if seen == {*range(1, K + 1)} else None
        binding = replace(binding, extras={**binding.extras, "predictions": text}, lowest=lowest)
        answers = self._answers(binding, ran)
        return binding, {case: r for case, r in answers.items() if r.predictions is not None}

    def _ways(self, trees: Message) -> Iterator[tuple[str, bool]]:
        """Each expression that may give its predictions, and whether it is sure to be meant to:
        only where reflin wrote the call does it know how `predict` takes its samples."""
        source = self.target.source
        paths = [
            root + key
            for root, tree in trees.items()
            for key, part in ([("", tree), *tree.items()] if isinstance(tree, dict) else ())
            if isinstance(part, dict) and part.get("()") == 1
        ]
        named = [path for path in paths if re.search(r"(?i)\.(predict|classify)$|^result$", path)]
        is_meant = bool(named and self.proposal.entry.name) or named == ["result"]
        others = [p for p in paths if not re.search(r"(?i)\._|fit|train|plot|draw|save|load", p)]
        others *= self.proposal.is_sure or " for " in f" {self.binding.call}"  # they may act
        forms = [self.form, Form(), Form(ones="last"), Form(ones="first")]
        for points in dict.fromkeys(form.samples(source.say, POINTS) for form in forms):
            for path in named[:1] or others[:8]:
                yield from ((way.format(path, points), is_meant) for way in source.predicts)
            if isinstance(trees["result"], dict):
                yield from ((way.format(points), False) for way in source.dispatches)
