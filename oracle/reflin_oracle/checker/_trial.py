"""Tries one call on the easy inputs, and completes its binding from what comes back."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..targets import OVERRUNS, Binding, Program
from ..targets._binding import AXES, POINTS, as_reply, name_in
from ..targets._process import Message
from ..targets._proposals import Form, Proposal
from ._answers import Wiring, read_reply
from ._case import Case
from ._readings import NOTHING, SEPARATES, Answers, Reader, classifies, easy_cases, grade, numbers
from ._spec import Spec

FURTHER_KEYS = ("separable", "error", "predictions", "trace", "start", "projection")
NEGATED = (
    "Its second value separates easy inputs only when it is subtracted. If it is a threshold, add "
    "--bias threshold. If it is a bias, its sign is wrong: give the binding below as it is."
)
Ran = Mapping[Case, Message]  # on each input that it got through, the value of each expression


@dataclass
class Trial:
    target: Program
    spec: Spec
    proposal: Proposal
    binding: Binding
    wiring: Wiring
    answers: Answers = field(default_factory=dict)  # by its weights, or else by its predictions
    said: Answers = field(default_factory=dict)  # by its predictions
    is_sure: bool = False  # nothing was guessed, so that wrong answers are its own
    error: str = ""
    overran: bool = False
    problem: str = ""  # that stands in the way of a verdict, whatever the answers

    @property
    def form(self) -> Form:
        return self.proposal.form

    @property
    def grade(self) -> int:
        return grade(self.answers)

    @property
    def is_confirmed(self) -> bool:
        return self.grade >= SEPARATES or self.is_sure

    def run(self) -> "Trial":
        """Code that answers for only one number of features is tried again on that alone."""
        fresh = replace(self)
        self._run()
        widths = {case.X.shape[1] for case in self.answers}
        if len(widths) != 1 or self.wiring.dimension:
            return self
        return replace(fresh, wiring=replace(fresh.wiring, dimension=widths.pop())).run()

    def _run(self) -> None:
        target, given, proposal = self.target, self.binding.read, self.proposal
        entry, inner = proposal.entry, target.text(target.source).variables()
        owner = [entry.name] if entry.made_with is None and entry.method else []
        made = [*owner, *target.text(self.binding.call).variables(), "result"]
        made = made if self.binding.call or given else inner
        ran = self._evaluated(
            [*given, *made], easy_cases(self.wiring.dimension, self.wiring.classes)
        )
        if not ran or not made:
            return
        first = next(iter(ran.values()))
        if self.binding.call:
            self._predict({root: first[root].get("value") for root in made}, ran)
        reader = self._reader(ran, given or made)
        reading = reader.best(counts=self.spec.has_counts, ones=self.form.ones)
        reading = reader.reading(*given) if len(given) > 1 else reading
        is_plain = not reading or reading.is_named or not entry.is_model
        self.is_sure = proposal.is_sure and bool(given or (self.binding.call and is_plain))
        if not (reading or given or self.said) and self.binding.call and target.path:
            names = inner + [parameter.name for parameter in entry.parameters]  # they stay inside
            reader = self._reader(self._evaluated(names, ran), names)
            reading, self.is_sure = reader.best(counts=False, ones=self.form.ones), False
        if not reading or self.wiring.returns == "predictions":
            self.answers = self.said
            refuses = all(found.get("result") == {"value": None} for found in ran.values())
            if refuses and self.spec.needs_ones and proposal.entry.outputs and not self.said:
                self.binding = replace(self.binding, read=given or ["result"])
            self.is_sure = proposal.is_sure and bool(self.said or self.binding.read != given)
        else:
            shapes = (
                found.get(reading.read[0], np.empty(0)).shape for found in reader.values.values()
            )
            turned = any(len(s) == 2 and s[0] != s[1] == self.wiring.classes for s in shapes)
            self.binding = replace(self.binding, read=reading.read, turned=turned)
            self.answers, self.wiring = reading.answers, reading.wiring
            self.is_sure &= reading.grade > NOTHING or (bool(reading.answers) and not target.path)
            if target.path and len(reading.read) > len(given) + 1 and not classifies(self.answers):
                is_open = classifies(reader.reading(*reading.read, bias="threshold").answers)
                self.problem = NEGATED * (is_open and not reading.predicts)
        if self.grade == NOTHING and self.binding.read:
            case, values = next(iter(ran.items()))
            detail = self._answers(replace(self.binding, read=given, extras={}), {case: values})
            self.error = str(next(iter((self.answers or detail).values())))

    @cached_property
    def is_even(self) -> bool:
        """Whether it treats the classes alike, as code does only with the labels it expects."""
        case, a = next(((c, r.a) for c, r in self.answers.items() if not c.classes), (None, None))
        if not case or a is None or not a.any():
            return False
        binding, other = replace(self.binding, extras={}), replace(case, t=-case.t)
        found = self._answers(binding, replace(self)._evaluated(binding.read, [other])).values()
        return any(r.a is not None and np.abs(r.a + a).max() <= np.abs(a).max() / 10 for r in found)

    def _request(self, case: Case) -> Message:
        return self.wiring.request(self.spec.method, case, points=True)

    def _evaluated(self, asked: Sequence[str], cases: Iterable[Case]) -> Ran:
        ran: dict[Case, Message] = {}
        for case in cases:
            reply = self.target.evaluate(self.binding, self._request(case), asked)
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
        values = {
            case: dict(pair for root in roots for pair in numbers(found[root].get("value"), root))
            for case, found in ran.items()
        }
        may_subtract = self.target.path and not (self.spec.usual_answers or self.binding.read)
        rolled = self.target.phrases["rolled"] if may_subtract else ""
        names = {f"result[{k}]": name for k, name in enumerate(self.proposal.entry.outputs)}
        names = names if len(names) > 1 else {}
        names |= {name: name for name in self.target.text(self.binding.call).variables()}
        return Reader(values, self.wiring, names, self.said, rolled)

    def _predict(self, trees: Message, cases: Iterable[Case]) -> None:
        """Adds to the binding whatever it offers beside weights: above all, its way to predict."""
        say, extras = self.target.phrases, dict[str, str]()
        for root, tree in trees.items():
            keys = {name_in(key): root + key for key in tree} if isinstance(tree, dict) else {}
            if keys.keys() & {"weights", *FURTHER_KEYS} and not self.proposal.entry.is_model:
                extras |= {
                    k: say["key"].format(root, k)
                    for k in {*FURTHER_KEYS[:2], *keys}
                    if k in FURTHER_KEYS
                }
            if keys.keys() & {"transform", "scaling"} and self.spec.method == "fisher":
                extras["projection"] = say["transform"].format(root, AXES)
        ways = (
            {extras.pop("predictions"): True}
            if "predictions" in extras
            else dict(self._ways(trees))
        )
        base = replace(self.binding, read=(), extras=extras)
        ran = replace(self)._evaluated([*ways, *extras.values()], cases) if ways or extras else {}
        options = [self._predicting(base, text, ran) for text in ways]
        # Only where reflin wrote the call does it know how `predict` takes its samples.
        is_known = bool(self.proposal.entry.name) or bool(
            re.match(r"result[(\[]", next(iter(ways), ""))
        )
        named = [
            x for x, is_named in zip(options, ways.values(), strict=True) if is_named and is_known
        ]
        raises = ran and all("error" in found[text] for found in ran.values() for text in ways)
        found = [x for x in options if classifies(x[1])] + [x for x in named if x[1] or raises]
        projected = {
            c: r for c, r in self._answers(base, ran).items() if not (r.fault or r.is_empty)
        }
        binding, self.said = [*found, (base, projected)][0]
        self.binding = replace(binding, read=self.binding.read)

    def _predicting(self, binding: Binding, text: str, ran: Ran) -> tuple[Binding, Answers]:
        values = (a for found in ran.values() for _, a in numbers(found[text].get("value"), ""))
        seen, K = {x for array in values for x in array.flat}, self.wiring.classes or 2
        lowest = next(
            (k for k in (0, 1) if seen == set(range(k, k + K))), 0 if seen == {0} else None
        )
        binding = replace(binding, extras={**binding.extras, "predictions": text}, lowest=lowest)
        answers = self._answers(binding, ran)
        return binding, {case: r for case, r in answers.items() if r.predictions is not None}

    def _ways(self, trees: Message) -> Iterator[tuple[str, bool]]:
        """Each expression that may give its predictions, and whether it is named for that."""
        paths = [
            root + key
            for root, tree in trees.items()
            for key, part in ([("", tree), *tree.items()] if isinstance(tree, dict) else ())
            if isinstance(part, dict) and part.get("()") == 1
        ]
        named = [path for path in paths if re.search(r"(?i)\.(predict|classify)$|^result$", path)]
        paths = paths if self.proposal.is_sure or self.form.loop != "CALL" else []  # they may act
        others = [p for p in paths if not re.search(r"(?i)\._|fit|train|plot|draw|save|load", p)]
        say = self.target.phrases
        layouts = dict.fromkeys([self.form.samples, "{0}", say["ones last"], say["ones first"]])
        for points in (layout.format(POINTS) for layout in layouts):
            for path in named[:1] or others[:8]:
                yield from ((way.format(path, points), bool(named)) for way in self.target.predicts)
            if isinstance(trees["result"], dict):
                yield from ((way.format(points), False) for way in self.target.dispatches)
