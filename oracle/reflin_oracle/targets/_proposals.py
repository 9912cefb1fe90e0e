"""The calls that might reach a program, the likeliest first. Names only put them in order."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice, permutations, product
from typing import Any, NamedTuple

from ._binding import Binding, Entry, Parameter
from ._target import Program
from ._text import LITERAL

MOST_CALLS, MOST_CHOICES, MOST_NEIGHBOURS = 100, 24, 50
TRAINS = "fit|train|learn"
HELPS = (
    r"predict|plot|draw|show|display|visuali|print|accura|score|evaluat|test|load|generat|split"
    r"|main$|demo|normali[sz]e|standardi[sz]e|classify|error|loss|cost|^_|^[gs]et"
)
ROLES = {  # of a parameter, by its name
    "rate": r".*rate.*|\w*(lr|eta|alpha)\d?|lr_?\w*|rho|mu|step(_?size)?",
    "cap": r".*epoch.*|.*iter.*|(max|n|num)?_?(steps|passes|rounds|loops?|times|it)",
    "tolerance": r"tol\w*|eps\w*",
    "labels": r"(\w+_|train)?(y|t|labels?|targets?|classes|outputs?)s?(_?(train|test|data|y))?|d",
    "size": r"[kmn]|(n|nb|no|num\w*?)_\w+|num\w*|\w*(dim|size|len|count|num)\w*",
    "samples": r"(\w+_|train(ing)?)?(x|data(set)?|features|samples|inputs?|points)s?(_?\w+)?",
    "start": r"(\w+_|init\w*)?(w|weights?|theta|beta|coef\w*|a)_?(0|init\w*|start|vec\w*)?",
    "bias": r"(\w+_)?(b|bias)_?(0|init\w*)?",
}
PER_CLASS = r"(?i)(\D*)\d\w* \1\d\w*|\w*(pos\w* \w*neg|neg\w* \w*pos)\w*|(\w+_?)a \3b"
SIZED = re.compile(r"(?:(zeros|ones)\()?([nd](?:\s*\+\s*1)?)(?(1)\))")
CODINGS = {"pm1": "t", "01": "y", "12": "12"}
# The doubt of a proposal: how well its answers must bear it out.
NONE, SOME, MUCH = 0, 1, 2

UNKNOWN = [("0", MUCH), ("1", MUCH)]  # for a parameter of which nothing is known

Key = tuple[bool, str]  # of a parameter: whether it is a constructor's, and its name


class Wishes(NamedTuple):
    """What the user declared, and what the method suggests."""

    arguments: Mapping[str, Any]
    labels: str | None
    layout: str
    ones: str  # where they go in an augmented layout
    classes: int | None
    rate: float  # for code that requires one, and gives none itself


class Form(NamedTuple):
    """A way to hand over the data."""

    values: Sequence[str]
    samples: str = "{0}"  # the same way, for other samples
    layout: str = "rows"
    labels: str = "pm1"
    ones: str = ""  # "last" or "first", if the samples have a column of them
    doubt: int = NONE
    loop: str = "CALL"  # around the call, for a method that makes one step


class Proposal(NamedTuple):
    call: str
    form: Form = Form(())
    doubt: int = NONE
    missing: Sequence[str] = ()  # the parameters that have no value


def role(name: str) -> str:
    return next((role for role, names in ROLES.items() if re.fullmatch(names, name, re.I)), "")


def helps(entry: Entry, hints: Sequence[str]) -> bool:
    """Whether it is named like a helper."""
    own, trains = entry.method or entry.name, f"^({'|'.join(hints)})|{TRAINS}"
    return bool(re.search(HELPS, own, re.I)) and not re.search(trains, own, re.I)


def tiers(entries: Sequence[Entry], hints: Sequence[str]) -> list[list[Entry]]:
    """The entries that take something, in groups of equal promise."""

    def named(entry: Entry, pattern: str) -> bool:
        return bool(re.search(pattern, str(entry), re.I))

    def rank(entry: Entry) -> tuple[bool, ...]:
        own = entry.method or entry.name
        callers = [e for e in entries if e != entry and own in e.uses and not helps(e, hints)]
        return (
            str(entry) != "adapter",
            helps(entry, hints),
            not named(entry, f"{wanted}|{TRAINS}"),
            any(e.parameters and named(e, f"{wanted}|{TRAINS}") for e in callers),
            entry.is_model and not re.fullmatch(f"({TRAINS})(ing)?", entry.method, re.I),
            entry.is_model and not re.search(TRAINS, entry.method, re.I),
            not named(entry, wanted),
            not named(entry, hints[0]),
            entry.is_model and entry.method != "fit",
            bool(callers),
        )

    wanted = "|".join(hints)
    ranked = sorted((e for e in entries if e.parameters or e.made_with), key=rank)
    return [list(group) for _, group in groupby(ranked, rank)]


def proposals(program: Program, entry: Entry, wishes: Wishes) -> list[Proposal]:
    parameters = {(True, p.name): p for p in entry.made_with or ()}
    parameters |= {(False, p.name): p for p in entry.parameters}
    own = _own_values(program, entry)
    given = declared_values(program, parameters, wishes.arguments)
    free = [key for key in parameters if key not in given]
    free = [key for key in free if key not in own] or free
    costs: list[tuple[float, Proposal]] = []
    for place, slots in enumerate(_slots(free, parameters)):
        others = [k for k, p in parameters.items() if p.required and k not in (*given, *slots)]
        for cost, form in _forms(program, entry, slots, wishes):
            options = [_options(program, key[1], own.get(key), form, wishes) for key in others]
            missing = [key[1] for key, values in zip(others, options, strict=True) if not values]
            choices = product(*(enumerate(values or UNKNOWN) for values in options))
            for choice in islice(choices, MOST_CHOICES):
                values = given | dict(zip(slots, form.values, strict=False))
                values |= {key: value for key, (_, (value, _)) in zip(others, choice, strict=True)}
                made, then, last = program.spelled(entry, values).rpartition("; ")
                doubt = max([form.doubt, MUCH * (place > 0), *(doubt for _, (_, doubt) in choice)])
                proposal = Proposal(
                    made + then + form.loop.replace("CALL", last), form, doubt, missing
                )
                costs.append((2 * place + cost + sum(k for k, _ in choice) / 2, proposal))
    found: dict[str, Proposal] = {}
    for _, proposal in sorted(costs, key=lambda pair: pair[0])[:MOST_CALLS]:
        found.setdefault(proposal.call, proposal)
    return list(found.values())


def call_in_order(
    program: Program,
    given: Binding,
    hints: Sequence[str],
    names: Sequence[str],
    arguments: Mapping[str, Any],
) -> Binding:
    """For a gradient: the likeliest function, called with these values in their order."""
    functions = [entry for entry in program.entries if entry.made_with is None]
    found = functions if program.name and len(functions) == 1 else [*tiers(functions, hints), []][0]
    if len(found) != 1:
        among = (
            f"several candidates: {', '.join(map(str, found))}" if found else "no function to call"
        )
        raise ValueError(f"the target has {among}. Name one, as in file:name, or give --call")
    taken = [p for p in found[0].parameters if p.name not in arguments]
    more = [Parameter(f"extra{k}") for k in range(len(names) - len(taken))]
    entry = found[0]._replace(parameters=[*found[0].parameters, *more])
    values = declared_values(program, {(False, p.name): p for p in entry.parameters}, arguments)
    values |= {(False, p.name): name for p, name in zip([*taken, *more], names, strict=False)}
    outputs = entry.outputs if "[" in (call := program.spelled(entry, values))[:1] else ()
    return replace(given, call=call, read=given.read or outputs)


def declared_values(
    program: Program, parameters: Mapping[Key, Parameter], arguments: Mapping[str, Any]
) -> dict[Key, str]:
    """Those of `--arg`. A rate or a cap also serves a required one under another name."""

    def spelled(value: Any) -> str:
        if not (sized := isinstance(value, str) and SIZED.fullmatch(value)):
            return program.literal(value)
        return program.phrases[sized[1]].format(sized[2]) if sized[1] else sized[2]

    by_role = {role(name): v for name, v in arguments.items() if role(name) in ("rate", "cap")}
    return {
        key: spelled(arguments[p.name] if p.name in arguments else by_role[role(p.name)])
        for key, p in parameters.items()
        if p.name in arguments or (p.required and role(p.name) in by_role)
    }


def _own_values(program: Program, entry: Entry) -> dict[Key, str]:
    """The constants in the program's own call of it, or in that of a file beside it."""
    if not (path := program.path):
        return {}
    beside = islice(sorted(path.parent.glob(f"*{path.suffix}")), MOST_NEIGHBOURS)
    sources = [
        file.read_text("utf-8", "replace") for file in beside if file != path and file.is_file()
    ]
    defines = rf"(?m)^\s*(def|class|function)\b.*\b{re.escape(entry.name)}\b"
    callers = [text for text in sources if path.stem in text and not re.search(defines, text)]
    stages = [
        (True, entry.name, entry.made_with or ()),
        (False, entry.method or entry.name, entry.parameters),
    ]
    found: dict[Key, str] = {}
    for text, (made, name, parameters) in product(
        map(program.text, [program.source, *callers]), stages
    ):
        for call, (k, parameter) in product(text.calls(name), enumerate(parameters)):
            value = call.get(parameter.name, call.get(k, ""))
            if LITERAL.fullmatch(value) and not re.search(r"\.\w+['\"]", value):  # no file's name
                found.setdefault((made, parameter.name), value)
    return found


def _slots(free: list[Key], parameters: Mapping[Key, Parameter]) -> list[tuple[Key, ...]]:
    """The likeliest parameters for the samples and the labels, or for one array of both."""

    def cost(slots: tuple[Key, ...]) -> float:
        left = [key for key in free if key not in slots and parameters[key].required]
        total = sum(3 if role(name) in ("", "samples", "labels") else 2.2 for _, name in left)
        for key, wanted in zip(slots, ("samples", "labels"), strict=False):
            usual = {wanted: -2, "": 0, "samples": 1, "labels": 1}.get(role(key[1]), 2)
            total += usual + (not parameters[key].required) + free.index(key) / 100 + key[0] / 2
        return total + (list(slots) != sorted(slots, key=free.index)) / 2

    free = [key for key in free if role(key[1]) not in ("rate", "cap", "tolerance")]
    able = [
        k
        for k in free
        if parameters[k].required or k in free[:2] or role(k[1]) in ("samples", "labels")
    ]
    pairs = [pair for pair in permutations(able, 2) if pair[0][0] == pair[1][0]]
    return sorted([*pairs, *((key,) for key in able)], key=cost)[:3]


def _forms(
    program: Program, entry: Entry, slots: Sequence[Key], wishes: Wishes
) -> Iterator[tuple[float, Form]]:
    say, names = program.phrases, [name for _, name in slots]
    codings = ["01", "pm1", "12"] if entry.is_model else ["pm1", "01", "12"]
    if wishes.classes:
        codings = ["12"] if wishes.labels == "12" else ["01", "12"]
    elif wishes.labels:
        codings = [wishes.labels]
    shapes = ["{0}", *(say[k] for k in ("column", "row") if k in say)]
    shapes += [say["one-hot"], "t"] if wishes.classes and "one-hot" in say else []
    holders = ["{0}"] + [
        phrase
        for key, phrase in say.items()
        if key in ("as list", "as frame") or (key.startswith("as ") and key[3:] in program.source)
    ]
    layouts = _layouts(say, len(names), wishes)
    if re.fullmatch(PER_CLASS, " ".join(names)):
        layouts.sort(key=lambda form: form.layout != "classes")
    steps = (
        entry.made_with is not None and not slots[0][0]
    )  # a model keeps its weights between calls
    repeats = steps and program.text(program.source).repeats(entry.method)
    for (a, form), (b, coding), (c, shape), (d, holder) in product(
        *map(enumerate, (layouts, codings, shapes, holders))
    ):
        label = shape.format(say.get(CODINGS[coding], CODINGS[coding]))
        is_labelled = any("{1}" in value for value in form.values)
        if (b and not is_labelled) or (c and "{1}" not in form.values):
            continue
        values = [holder.format(value.format("X", label)) for value in form.values]
        departures = (
            (a > 0) * (MUCH if form.ones or len(names) == 1 else SOME)
            + (c > 0)
            + (d > 0)
            + 2 * (b > 1)
        )
        cost = min(a, 1) + a / 10 + c + d / 2 + (b > 1) * 3 + b / 100
        form = form._replace(values=values, samples=holder.format(form.samples))
        form = form._replace(labels=coding if is_labelled else "pm1", doubt=min(departures, MUCH))
        yield cost, form
        if repeats and not a:
            yield cost + 0.1, form._replace(loop=say["many times"].format("CALL"))
        if steps and len(values) == 2 and form.layout in ("rows", "augmented") and not c:
            loop = say["each sample"].format("CALL", *values)
            yield cost + 1.5, form._replace(values=["x", "label"], loop=loop, doubt=MUCH)


def _layouts(say: Mapping[str, str], count: int, wishes: Wishes) -> list[Form]:
    """In a value, {0} stands for the samples and {1} for the labels."""
    ones = {place: say[f"ones {place}"] for place in ("last", "first")}
    normalised = Form(["Y", "{1}"][:count], ones["last"], "normalised", ones="last")
    if count == 1:
        joins = {"labelled": "label last", "label first": "label first", "pairs": "pairs"}
        forms = [
            Form([say[join].format(samples, "{1}")], samples, layout, ones=place)
            for place, samples in {"": "{0}", **ones}.items()
            for layout, join in joins.items()
            if join in say
        ]
        forms.insert(1, normalised)
    else:
        forms = [Form(["{0}", "{1}"]), Form(["X1", "X2"], layout="classes")]
        forms += [Form([x, "{1}"], x, "augmented", ones=place) for place, x in ones.items()]
        forms += [Form([say["columns"], "{1}"], say["columns"], "columns")]
        forms += [Form([say["columns"].format(x) for x in ("X1", "X2")], say["columns"], "classes")]
        forms += [normalised] * (wishes.layout == "normalised")
    if wishes.layout != "rows":
        place = wishes.ones if wishes.layout == "augmented" else "last"
        return [form for form in forms if form.layout == wishes.layout and form.ones in ("", place)]
    return [
        form for form in forms if not (wishes.classes and form.layout in ("classes", "normalised"))
    ]


def _options(
    program: Program, name: str, own: str | None, form: Form, wishes: Wishes
) -> list[tuple[str, int]]:
    """Values for a required parameter that is not the data, each with its doubt."""
    kind, say, count = role(name), program.phrases, own and re.fullmatch(r"(\d+)L?", own)
    sizes = ["d + 1", "d"] if form.ones else ["d", "d + 1"]
    sizes.insert(0 if re.search(r"(?i)^[mn]$|sampl|rows|points|examp", name) else 2, "n")
    if re.search("(?i)class|out|^k$", name):
        sizes = [str(wishes.classes)] if wishes.classes else ["1", "2"]
    if kind == "cap":  # a demonstration's few passes say nothing of the code
        is_enough = own and not (count and int(count[1]) < 20)
        return [(own, NONE)] if own and is_enough else [("200", SOME if own else MUCH)]
    if own:
        known = [(size, SOME) for size in sizes if count and kind != "rate"]
        return [*known, (own, NONE)] if kind == "size" else [(own, NONE), *known]
    starts = [say[fill].format(size) for fill in ("zeros", "ones") for size in ("d + 1", "d")]
    starts[2:2] = [say[k].format(x) for k in ("column", "row") if k in say for x in starts[:2]]
    return {
        "rate": [(str(wishes.rate), MUCH)],
        "tolerance": [("1e-8", MUCH)],
        "size": [(size, SOME) for size in sizes],
        "start": [(start, MUCH) for start in starts],
        "bias": [("0", MUCH), (say["ones"].format("n"), MUCH)],
        "samples": [(form.values[0], SOME), *((size, SOME) for size in sizes[:2])],
        "labels": [(form.values[-1], SOME)] * (len(form.values) > 1)
        + [("d", SOME)] * (name == "d"),
    }.get(kind, [])
