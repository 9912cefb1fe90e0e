"""Tries one call on the easy inputs, and completes its binding from what comes back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..targets import OVERRUNS, Binding, Entry, Program
from ..targets._binding import AXES, POINTS, PROTOCOL, as_reply, bare, name_in
from ..targets._process import Message
from ..targets._proposals import Form
from ._answers import Answer, Wiring, read_reply
from ._case import Case
from ._readings import (
    NOTHING,
    ROUGH,
    SEPARATES,
    SIZED,
    Reader,
    Reading,
    classifies,
    easy_cases,
    grade,
    numbers,
    separates,
)
from ._spec import Spec

NEGATED = (
    "Its second value, {0}, separates easy inputs only when it is subtracted. If that is a "
    "threshold, give --bias threshold. If it is a bias, its sign is wrong: give this binding as it is."
)


@dataclass(frozen=True)
class Trial:
    binding: Binding
    wiring: Wiring
    grade: int = NOTHING
    doubt: int = SIZED  # the grade that would confirm what was read
    is_consistent: bool = True  # its own predictions, if it has any, are right
    echoes: bool = False  # and are in the labels that it was given
    is_even: bool = False  # it treats the classes alike, as code does only under its own labels
    has_no_bias: bool = False
    fault: str = ""
    error: str = ""
    problem: str = ""  # that stands in the way of a verdict, whatever the grade

    @property
    def progress(self) -> tuple[int, bool, bool]:
        """How near it came: to weights, to the end of the call, or into the user's own code."""
        level = self.grade if self.grade >= self.doubt else NOTHING
        return level, not self.error, bool(self.fault) or ", line " in self.error


def try_call(
    target: Program, spec: Spec, binding: Binding, wiring: Wiring, entry: Entry, form: Form
) -> Trial:
    attempt = Attempt(target, spec, binding, wiring, entry, form)
    trial = attempt.trial()
    widths = {case.X.shape[1] for case in attempt.answered}
    if len(widths) == 1 and not wiring.dimension and not trial.fault:
        fixed = replace(wiring, dimension=widths.pop())
        trial = Attempt(target, spec, binding, fixed, entry, form).trial()
        return replace(
            trial, doubt=max(trial.doubt, ROUGH if binding.call and entry.name else SIZED)
        )
    return trial


@dataclass
class Attempt:
    target: Program
    spec: Spec
    binding: Binding
    wiring: Wiring
    entry: Entry
    form: Form
    answered: Sequence[Case] = ()

    def trial(self) -> Trial:
        target, binding = self.target, self.binding
        assigned = target.text(binding.call).variables()
        roots = list(binding.read) or [*assigned, "result"] * bool(binding.call)
        models = [name for name in [*assigned, "result"] if binding.read and name not in roots]
        replies = self._evaluated(binding, [*roots, *models])
        failed = next((reply for reply in replies.values() if "values" not in reply), {})
        trial = Trial(
            binding, self.wiring, fault=failed.get("fault", ""), error=failed.get("error", "")
        )
        ran = {case: reply["values"] for case, reply in replies.items() if "values" in reply}
        if trial.fault in OVERRUNS or not ran:
            return trial
        trees = next(iter(ran.values()))
        trees = {root: found["value"] for root, found in trees.items() if "value" in found}
        binding, said = self._predicting(
            replace(binding, extras=self._extras(trees)), trees, list(ran)
        )
        reading, doubt = self._read(ran, roots, said), SIZED
        if not (reading or binding.read or said or "projection" in binding.extras):
            reading, doubt = self._read_within(list(ran), roots), SEPARATES
        if reading:
            binding = replace(binding, read=reading.read)
        if not binding.read or not binding.read[0].startswith("result"):
            binding = replace(
                binding, extras={k: v for k, v in binding.extras.items() if k != "refused"}
            )
        answers = reading.answers if reading else said
        self.answered = [case for case, answer in answers.items() if answer.fault != "nan"] or list(
            answers
        )
        trial = replace(trial, binding=binding, fault="")
        if not answers:
            return self._unread(trial, ran)
        is_partial = len(ran) < len(replies) or len(answers) < len(ran)
        if is_partial and target.path and self.entry.name:
            doubt = max(doubt, ROUGH)  # code may answer by an accident of shape
        finite = [answer for answer in answers.values() if not answer.fault]
        return replace(
            trial,
            wiring=reading.wiring if reading else self.wiring,
            grade=max(grade(answers), SIZED if finite or not target.path else NOTHING),
            doubt=doubt,
            is_consistent=classifies(said) or "predictions" not in binding.extras,
            echoes=bool(said) and binding.lowest == {"01": 0, "12": 1}.get(self.form.labels),
            is_even=bool(reading) and reading.grade < SEPARATES and self._is_even(binding, reading),
            has_no_bias=all(r.a is not None and not r.a[..., -1].any() for r in finite)
            and not self.form.ones,
            error="" if finite else f"it gives {next(iter(answers.values())).detail}",
            problem=self._sign_problem(ran, roots, reading),
        )

    def _is_even(self, binding: Binding, reading: Reading) -> bool:
        case, answer = next(iter(reading.answers.items()), (None, Answer()))
        if not case or case.classes or answer.a is None:
            return False
        case, binding = replace(case, t=-case.t), replace(binding, extras={})
        values = self._evaluated(binding, binding.read, [case])[case].get("values")
        a = values and read_reply(as_reply(binding, {}, values), case, reading.wiring).a
        return a is not None and bool(np.abs(a + answer.a).max() <= np.abs(a).max() / 10)

    def _request(self, case: Case) -> Message:
        return self.wiring.request(self.spec.method, case, points=True)

    def _evaluated(
        self, binding: Binding, asked: Sequence[str], cases: Sequence[Case] = ()
    ) -> dict[Case, Message]:
        replies = {}
        for case in cases or easy_cases(self.wiring.dimension, self.wiring.classes):
            replies[case] = self.target.evaluate(binding, self._request(case), asked)
            if replies[case].get("fault") in OVERRUNS:
                return {case: replies[case]}
        return replies

    def _reader(self, ran: Mapping[Case, Message], roots: Sequence[str]) -> Reader:
        values = {
            case: dict(pair for root in roots for pair in numbers(found[root].get("value"), root))
            for case, found in ran.items()
        }
        names = {f"result[{k}]": name for k, name in enumerate(self.entry.outputs)}
        return Reader(values, self.wiring, names if len(names) > 1 else {})

    def _read(
        self, ran: Mapping[Case, Message], roots: Sequence[str], said: Mapping[Case, Answer]
    ) -> Reading | None:
        reader = self._reader(ran, roots)
        reader.predictions = {
            c: r.predictions for c, r in said.items() if r.predictions is not None
        }
        if self.wiring.returns == "predictions":
            return None
        if len(self.binding.read) > 1:
            return reader.reading(tuple(self.binding.read))
        return reader.best(counts=self.spec.has_counts, ones=self.form.ones)

    def _read_within(self, cases: Sequence[Case], roots: Sequence[str]) -> Reading | None:
        """From the variables of the script, or of the function, when nothing comes back."""
        target = self.target
        names = [*target.text(target.source).variables(), *(p.name for p in self.entry.parameters)]
        names = [name for name in dict.fromkeys(names) if name not in roots]
        replies = (
            self._evaluated(replace(self.binding, read=names), names, cases) if target.path else {}
        )
        ran = {case: reply["values"] for case, reply in replies.items() if "values" in reply}
        reading = self._read(ran, names, {})
        return reading if reading and (reading.is_named or reading.grade >= SEPARATES) else None

    def _unread(self, trial: Trial, ran: Mapping[Case, Message]) -> Trial:
        """It ran, but gave nothing that has the size of weights."""
        binding, (case, values) = trial.binding, next(iter(ran.items()))
        if binding.read:
            reply = as_reply(replace(binding, extras={}), self._request(case), values)
            detail = read_reply(reply, case, self.wiring).detail
            return replace(trial, error=f"--read gives no weights: {detail}")
        results = [found.get("result", {}).get("value", 0) for found in ran.values()]
        refuses = all(
            x is None or (bare(x) or [0])[:1] == [None]
            for x in results
            if not isinstance(bare(x), dict | float | int | str)
        )
        if (
            self.spec.needs_ones
            and self.entry.outputs
            and refuses
            and not self.entry.is_model
            and None in results
        ):
            return replace(trial, binding=replace(binding, read=("result",)), grade=SIZED)
        return trial

    def _extras(self, trees: Message) -> dict[str, str]:
        """The protocol's further keys in what it returns, and a model's own projection."""
        say, result = self.target.phrases, trees.get("result")
        keys = {
            name_in(key): f"result{key}" for key in (result if isinstance(result, dict) else ())
        }
        is_reply = not self.entry.is_model and isinstance(result, dict)
        extras = {key: keys[key] for key in PROTOCOL[2:-1] if key in keys and is_reply}
        if is_reply and (key := next((k for k in keys if k in PROTOCOL), None)):
            extras |= {name: keys[key].replace(key, name) for name in ("separable", "error")}
        for root, tree in trees.items() if self.spec.method == "fisher" else ():
            if isinstance(tree, dict) and tree.keys() & {".transform", "$scaling"}:
                extras["projection"] = say["transform"].format(root, self.form.samples.format(AXES))
        return extras | ({"refused": say["refused"]} if "refused" in say else {})

    def _predictors(self, trees: Message) -> Iterator[tuple[str, bool]]:
        """Each expression that may give its predictions, and whether it is named for that."""
        say = self.target.phrases
        methods = [
            root + key
            for root, tree in trees.items()
            for key, part in ([("", tree), *tree.items()] if isinstance(tree, dict) else ())
            if isinstance(part, dict)
            and part.get("()") == 1
            and "predict" in say
            and name_in(key) != (self.entry.method or None)
            and not name_in(key).startswith("_")
        ]
        named = [path for path in methods if name_in(path).lower() == "predict"]
        points = [self.form.samples.format(POINTS), POINTS]
        for path in (
            named[:1]
            or [p for p in methods if not re.search("(?i)plot|draw|show|save|load", p)][:8]
        ):
            for phrase in (say[key] for key in ("predict", "predict each") if key in say):
                for samples in dict.fromkeys(points):
                    yield phrase.format(path, samples), bool(named) or path == "result"
        if "predict by class" in say and isinstance(trees.get("result"), dict):
            text = say["predict by class"].format("result", points[0])
            yield from ((f"{text}$class", False), (text, False))

    def _predicting(
        self, binding: Binding, trees: Message, cases: Sequence[Case]
    ) -> tuple[Binding, dict[Case, Answer]]:
        """The binding with the model's own way to predict, and what that says."""
        options = dict(self._predictors(trees))
        if "predictions" in binding.extras:
            options = {binding.extras["predictions"]: True}
        asked = [*options, *(text for key, text in binding.extras.items() if key == "projection")]
        replies = self._evaluated(replace(binding, read=()), asked, cases) if asked else {}
        ran = {case: reply["values"] for case, reply in replies.items() if "values" in reply}

        def answers(binding: Binding) -> dict[Case, Answer]:
            part = replace(
                binding, read=(), extras={k: v for k, v in binding.extras.items() if v in asked}
            )
            found = {
                c: read_reply(as_reply(part, self._request(c), v), c, self.wiring)
                for c, v in ran.items()
            }
            return {
                case: answer
                for case, answer in found.items()
                if not (answer.fault or answer.is_empty)
            }

        for text, is_named in options.items():
            given = [x for found in ran.values() for _, x in numbers(found[text].get("value"), "")]
            seen = set(np.concatenate([x.ravel() for x in given])) if given else {np.nan}
            lowest = next(
                (k for k in (0, 1) if seen <= set(range(k, k + (self.wiring.classes or 2)))), None
            )
            option = replace(binding, extras={**binding.extras, "predictions": text}, lowest=lowest)
            said = {c: r for c, r in answers(option).items() if r.predictions is not None}
            if said and (
                is_named
                or classifies(said)
                or len(seen) == 2
                and re.search("(?i)pred|class|guess", text)
            ):
                return option, said
        named = [text for text, is_named in options.items() if is_named]
        if (
            named
            and self.entry.name
            and all("error" in found[x] for found in ran.values() for x in named)
        ):
            binding = replace(binding, extras={**binding.extras, "predictions": named[0]})
        return binding, answers(binding)

    def _sign_problem(
        self, ran: Mapping[Case, Message], roots: Sequence[str], reading: Reading | None
    ) -> str:
        """A threshold and a bias of the wrong sign have the same values, so only its author knows."""
        if not reading or len(reading.read) < 2 or self.binding.read or not self.target.path:
            return ""
        other = self._reader(ran, roots).reading(reading.read, bias="threshold")
        is_open = reading.wiring.bias == "last" and not separates(reading.answers)
        return NEGATED.format(reading.read[1]) * (
            is_open and bool(other.answers) and separates(other.answers)
        )
