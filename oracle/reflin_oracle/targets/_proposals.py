"""The bindings that might reach a program, the likeliest first. Names only put them in order."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice, product
from typing import Any

from ._binding import Binding, Entry, Parameter
from ._forms import DATA, Form, Proposal, Wishes, forms, role, slots_among
from ._program import Program
from ._source import LITERAL, Source

MOST_PROPOSALS, MOST_CHOICES, MOST_NEIGHBOURS = 200, 24, 50
FEW_PASSES, ENOUGH_PASSES = 20, "200"  # a demonstration's few passes say nothing of the code
TRAINS = "fit|train|learn"
HELPS = (
    r"predict|plot|draw|show|display|visuali|print|accura|score|evaluat|test|load|generat|split"
    r"|main$|demo|normali[sz]e|standardi[sz]e|classify|error|loss|cost|^_|^[gs]et"
)
KINDS = "dual|batch|kernel|pocket|multi|averaged|voted"  # of method, which a file may hold together
SIZED = re.compile(r"(?:(zeros|ones)\()?([nd](?:\s*\+\s*1)?)(?(1)\))")


def tiers(entries: Sequence[Entry], hints: Sequence[str]) -> list[list[Entry]]:
    """The entries that take something, in groups of equal promise."""
    wanted = "|".join(hints)

    def trains(entry: Entry) -> bool:
        own = entry.method or entry.name
        helps = re.search(HELPS, own, re.I) and not re.match(f"({wanted})$|{TRAINS}", own, re.I)
        return bool(re.search(f"{wanted}|{TRAINS}", own, re.I)) and not helps

    def rank(entry: Entry) -> tuple[bool, ...]:
        own = entry.method or entry.name
        callers = [e for e in entries if e != entry and own in e.uses]
        return (
            str(entry) != "adapter",
            not (trains(entry) and (entry.method or not entry.is_model)),
            bool(re.search(HELPS, own, re.I)) and not trains(entry),
            any(trains(e) and not all(p.made for p in e.parameters) for e in callers),
            not re.search(wanted, str(entry), re.I),
            not re.search(hints[0], str(entry), re.I),
            any(word not in wanted for word in re.findall(KINDS, str(entry).lower())),
            not re.fullmatch(hints[0], entry.name, re.I),
            bool(entry.method) and not re.fullmatch(TRAINS, entry.method, re.I),
        )

    ranked = sorted((entry for entry in entries if entry.parameters), key=rank)
    return [list(group) for _, group in groupby(ranked, rank)]


def cheapest(found: Iterator[tuple[float, Proposal]]) -> list[Proposal]:
    unique: dict[str, Proposal] = {}
    for _, proposal in sorted(found, key=lambda pair: pair[0]):
        unique.setdefault(repr(proposal.binding), proposal)
    return list(unique.values())[:MOST_PROPOSALS]


def calls(program: Program, entry: Entry, wishes: Wishes) -> list[Proposal]:
    """Those that pass the data to an entry."""
    source, own = program.source, _own_values(program, entry)
    given = _declared_values(source, entry, wishes.arguments)
    free = [parameter for parameter in entry.parameters if parameter not in given]

    def costed() -> Iterator[tuple[float, Proposal]]:
        for place, slots in enumerate(slots_among([p for p in free if p not in own])[:3]):
            others = [p for p in free if p.required and p not in slots]
            for cost, form in forms(source, slots, wishes, entry.is_model):
                data = form.values(source.say)
                options = [_options(source, p.name, own.get(p), form, wishes) for p in others]
                missing = [p.name for p, found in zip(others, options, strict=True) if not found]
                ranked = (enumerate((x or {"0": False, "1": False}).items()) for x in options)
                is_usual = cost < 0.6 or (len(slots) == 2 and not form.ones and cost < 3)
                for choice, (extra, loop, passed) in product(
                    islice(product(*ranked), MOST_CHOICES), _loops(source, entry, slots, form, data)
                ):
                    values = dict(zip(others, (value for _, (value, _) in choice), strict=True))
                    values |= given | dict(zip(slots, passed, strict=False))
                    made, then, last = source.spelled(entry, values).rpartition("; ")
                    is_sure = is_usual and extra < 1 and not place and all(x[1][1] for x in choice)
                    binding = Binding(made + then + loop.replace("CALL", last))
                    proposal = Proposal(binding, entry, form, slots, is_sure, missing)
                    yield 2 * place + cost + extra + sum(k for k, _ in choice) / 2, proposal

    return cheapest(costed())


def _loops(
    source: Source, entry: Entry, slots: Sequence[Parameter], form: Form, data: list[str]
) -> Iterator[tuple[float, str, list[str]]]:
    """A model keeps its weights between calls, so a method of it may make only one step."""
    yield 0, "CALL", data
    if entry.is_class and not slots[0].made:
        if re.search(rf"\b(for|while)\b.*(\n.*){{0,2}}\.{entry.method}\(", source.code):
            yield 0.1, source.say["many times"].format("CALL"), data
        if form.word in ("rows", "augmented") and form.shape == "{0}":
            yield 1.5, source.say["each sample"].format("CALL", *data), ["x", "label"]


def call_in_order(
    program: Program, hints: Sequence[str], names: Sequence[str], arguments: Mapping[str, Any]
) -> Binding:
    """For a gradient: the likeliest function, called with these values in their order."""
    found = [*tiers([e for e in program.entries if not e.is_class], hints), []][0]
    if len(found) != 1:
        among = f"several candidates: {', '.join(map(str, found))}" if found else "no function"
        raise ValueError(f"the target has {among}. Name one, as in file:name, or give --call")
    extra = [Parameter(f"extra{k}") for k in range(len(names))]  # so that too few is its error
    entry = found[0]._replace(parameters=[*found[0].parameters, *extra])
    values = _declared_values(program.source, entry, arguments)
    values |= dict(zip([p for p in entry.parameters if p not in values], names, strict=False))
    call = program.source.spelled(entry, values)
    return Binding(call, read=entry.outputs if call.startswith("[") else ())


def blank_binding(program: Program) -> Binding:
    """One to fill in, for a program that reflin could not give its data."""
    models = [e for e in program.entries if re.search(TRAINS, e.method) and not e.parameters]
    if not models:
        return Binding(set={"SAMPLES": "X", "LABELS": "t"}, read=["W", "BIAS"])
    data = "; model.SAMPLES = X; model.LABELS = t; "
    return Binding(program.source.spelled(models[0], {}).replace("; ", data))


def _declared_values(
    source: Source, entry: Entry, arguments: Mapping[str, Any]
) -> dict[Parameter, str]:
    """Those of `--arg`. A rate or a cap also serves a required one under another name."""
    by_role = {role(name): v for name, v in arguments.items() if role(name) in ("rate", "cap")}
    found = {}
    for p in entry.parameters:
        if p.name in arguments or (p.required and role(p.name) in by_role):
            value = arguments.get(p.name, by_role.get(role(p.name)))
            sized = isinstance(value, str) and SIZED.fullmatch(value)
            filled = sized and source.say.get(sized[1], "{0}").format(sized[2])
            found[p] = filled or source.literal(value)
    return found


def _own_values(program: Program, entry: Entry) -> dict[Parameter, str]:
    """The constants in the program's own call of it, or in that of a file beside it."""
    sources, found = [program.source], dict[Parameter, str]()
    if path := program.path:
        defines = rf"(?m)^\s*(def|class|function)\b.*\b{re.escape(entry.name)}\b"
        beside = sorted(filter(type(path).is_file, path.parent.glob(f"*{path.suffix}")))
        texts = (file.read_text("utf-8", "replace") for file in beside[:MOST_NEIGHBOURS])
        sources += [
            sources[0].of(x) for x in texts if entry.name in x and not re.search(defines, x)
        ]
    for source, made in product(sources, (True, False)):
        taken = enumerate(parameter for parameter in entry.parameters if parameter.made == made)
        name = entry.name if made else entry.method or entry.name
        for call, (k, p) in product(source.arguments(name), taken):
            value = call.get(p.name, call.get(k, ""))
            is_data = role(p.name) in DATA and p.name != "d"
            if LITERAL.fullmatch(value) and not is_data:
                found.setdefault(p, value)
    return found


def _options(
    source: Source, name: str, own: str | None, form: Form, wishes: Wishes
) -> dict[str, bool]:
    """Values for a required parameter that is not the data, and whether each is more than a guess.
    A size is, because a wrong one shows in the size of the answer."""
    kind, say, count = role(name), source.say, re.fullmatch(r"(\d+)L?", own or "")
    sizes = ["d + 1", "d"] if form.ones else ["d", "d + 1"]
    sizes.insert(0 if re.search(r"(?i)^[mn]$|sampl|rows|points|examp", name) else 2, "n")
    if re.search("(?i)class|out|compon|^k$", name):
        sizes = [str(wishes.classes)] if wishes.classes else ["1", "2"]
    sized = {size: size != "n" or size == sizes[0] for size in sizes}
    if sizes[0] == "n" and kind == "size" and not re.search(rf"/[\s(]*{name}\b", source.code):
        sized = {ENOUGH_PASSES: bool(own)} | sized  # it counts passes, if it can exceed the samples
    if kind == "cap" and (not own or (count and int(count[1]) < FEW_PASSES)):
        return {ENOUGH_PASSES: bool(own)}
    if own:
        sized = sized if count and kind not in ("rate", "cap") else {}
        return sized | {own: True} if kind == "size" else {own: True} | sized
    data, widths = form.values(say), ["d + 1", "d"][: 2 - bool(form.ones)]
    starts = [say[fill].format(width) for fill in ("zeros", "ones") for width in widths]
    guesses = {
        "rate": [str(wishes.rate)],
        "tolerance": ["1e-8"],
        "start": [shape.format(x) for x in starts for shape in ("{0}", say.get("upright", "{0}"))],
        "bias": ["0", say["ones"].format("n")],
        "samples": [data[0], *sizes[:2]],
        "labels": [*data[1:], *["d"] * (name == "d")],
    }
    return sized if kind == "size" else dict.fromkeys(guesses.get(kind, ()), False)
