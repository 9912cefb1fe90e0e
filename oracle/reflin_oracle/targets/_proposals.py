"""The calls that might reach a program, the likeliest first. Names only put them in order."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice, permutations, product
from typing import Any, NamedTuple

from ._binding import Binding, Entry, Key, Parameter
from ._target import Program
from ._text import LITERAL

MOST_CALLS, MOST_CHOICES, MOST_NEIGHBOURS = 300, 24, 50
TRAINS = "fit|train|learn"
HELPS = (
    r"predict|plot|draw|show|display|visuali|print|accura|score|evaluat|test|load|generat|split"
    r"|main$|demo|normali[sz]e|standardi[sz]e|classify|error|loss|cost|^_|^[gs]et"
)
ROLES = {  # of a parameter, by its name
    "rate": r".*rate.*|\w*(lr|eta|alpha)\d?(?<!theta)(?<!beta)|lr_?\w*|rho|mu|step(_?size)?",
    "cap": r".*epoch.*|.*iter.*|(max|n|num)?_?(steps|passes|rounds|loops?|times|it)",
    "tolerance": r"tol\w*|eps\w*",
    "size": r"[kmn]|(n|nb|no|num\w*?)_\w+|num\w*|\w*(dim|size|len|count|num)\w*",
    "labels": r"(\w+_|train)?(y|t|labels?|targets?|classes|outputs?)s?(_?(train|test|data|y))?|d",
    "samples": r"(\w+_|train(ing)?\.?)?(x|data|set|features|samples|inputs?|points)s?(_?\w+)?",
    "start": r"(\w+_|init\w*)?(w|weights?|theta|beta|coef\w*|a)_?(0|init\w*|start|vec\w*)?",
    "bias": r"(\w+_)?(b|bias)_?(0|init\w*)?",
}
PER_CLASS = r"(?i)(\D*)\d\w* \1\d\w*|\w*(pos\w* \w*neg|neg\w* \w*pos)\w*|(\w+_?)a \3b"
SIZED = re.compile(r"(?:(zeros|ones)\()?([nd](?:\s*\+\s*1)?)(?(1)\))")


class Wishes(NamedTuple):
    """What the user declared; and a rate for code that requires one and gives none itself."""

    arguments: Mapping[str, Any]
    labels: str | None
    layout: str
    bias: str
    classes: int | None
    rate: float


class Form(NamedTuple):
    """A way to hand over the data."""

    values: Sequence[str] = ()
    samples: str = "{0}"  # the same way, for other samples
    layout: str = "rows"
    ones: str = ""  # "last" or "first", if the samples have a column of them
    labels: str = "pm1"
    kind: str = "{0}"  # what holds them, such as a list or a tensor
    is_usual: bool = True
    loop: str = "CALL"  # around a method that makes only one step


class Proposal(NamedTuple):
    entry: Entry
    call: str
    form: Form = Form()
    is_sure: bool = True  # it holds no guess that a wrong answer could be blamed on
    missing: Sequence[str] = ()  # the parameters of which nothing is known
    data: Mapping[Key, str] = {}  # the parameters that get the data, or a script's variables


def role(name: str) -> str:
    return next((role for role, names in ROLES.items() if re.fullmatch(names, name, re.I)), "")


def tiers(entries: Sequence[Entry], hints: Sequence[str]) -> list[list[Entry]]:
    """The entries that take something, in groups of equal promise."""
    wanted = "|".join(hints)

    def trains(entry: Entry) -> bool:
        own = entry.method or entry.name
        helps = re.search(HELPS, own, re.I) and not re.match(f"({wanted})$|{TRAINS}", own, re.I)
        return bool(re.search(f"{wanted}|{TRAINS}", own, re.I)) and not helps

    def rank(entry: Entry) -> tuple[bool, ...]:
        own = entry.method or entry.name
        callers = [e for e in entries if e != entry and own in e.uses and e.parameters]
        return (
            str(entry) != "adapter",
            not (trains(entry) and (entry.method or not entry.is_model)),
            bool(re.search(HELPS, own, re.I)) and not trains(entry),
            any(map(trains, callers)),
            not re.search(wanted, str(entry), re.I),
            not re.search(hints[0], str(entry), re.I),
            bool(entry.method) and not re.fullmatch(TRAINS, entry.method, re.I),
        )

    ranked = sorted((e for e in entries if e.parameters or e.made_with), key=rank)
    return [list(group) for _, group in groupby(ranked, rank)]


def proposals(program: Program, entry: Entry, wishes: Wishes) -> list[Proposal]:
    parameters, own = entry.keyed(), _own_values(program, entry)
    given = _declared_values(program, entry, wishes.arguments)
    free = [key for key in parameters if key not in given]
    costs: dict[str, tuple[float, Proposal]] = {}
    for place, slots in enumerate(_slots([key for key in free if key not in own], entry)):
        others = [k for k in free if parameters[k].required and k not in slots and entry.name]
        for cost, form in _forms(program, entry, slots, wishes):
            options = [_options(program, key[1], own.get(key), form, wishes) for key in others]
            missing = [key[1] for key, values in zip(others, options, strict=True) if not values]
            choices = product(
                *(enumerate(values or {"0": False, "1": False}) for values in options)
            )
            for choice in islice(choices, MOST_CHOICES):
                values = {key: value for key, (_, value) in zip(others, choice, strict=True)}
                is_sure = all(o.get(v) for o, v in zip(options, values.values(), strict=True))
                data = dict(zip(slots, form.values, strict=False))
                made, then, last = program.spelled(entry, values | given | data).rpartition("; ")
                call = made + then + form.loop.replace("CALL", last)
                is_sure &= form.is_usual and not place
                proposal = Proposal(entry, call if entry.name else "", form, is_sure, missing, data)
                costs.setdefault(call, (2 * place + cost + sum(k for k, _ in choice) / 2, proposal))
    return [proposal for _, proposal in sorted(costs.values(), key=lambda x: x[0])[:MOST_CALLS]]


def call_in_order(
    program: Program, hints: Sequence[str], names: Sequence[str], arguments: Mapping[str, Any]
) -> Binding:
    """For a gradient: the likeliest function, called with these values in their order."""
    found = [*tiers([e for e in program.entries if e.made_with is None], hints), []][0]
    if len(found) != 1:
        among = f"several candidates: {', '.join(map(str, found))}" if found else "no function"
        raise ValueError(f"the target has {among}. Name one, as in file:name, or give --call")
    extra = [Parameter(f"extra{k}") for k in range(len(names))]  # so that too few is its error
    entry = found[0]._replace(parameters=[*found[0].parameters, *extra])
    values = _declared_values(program, entry, arguments)
    values |= dict(zip((key for key in entry.keyed() if key not in values), names, strict=False))
    call = program.spelled(entry, values)
    return Binding(call, read=entry.outputs if call.startswith("[") else ())


def script_entry(program: Program, hints: Sequence[str]) -> Entry:
    """A script as a function with no name, of the variables that may hold its data. One that has
    no sign of the method is never run, and data of which it takes only some rows is left alone."""
    text, names = program.text(program.source), []
    is_about_it = re.search(
        "|".join(hints), f"{program.path and program.path.name} {text.source}", re.I
    )
    work = re.search(
        r"(?m)^(for|while)\b|\Z", text.code
    )  # data comes before the script's first loop
    begins = work.start() if work else 0
    for name in text.variables() if is_about_it or "start" in map(role, text.variables()) else ():
        start, end = next(text.assignments(name), (0, 0))
        is_array = re.search(r"[\[(]", text.code[start:end]) or (not end and program.watchable)
        is_cut = re.search(
            rf"(=|<-)\s*{name}[\[(]\d*:\d|(split|sample)\w*\([^)]*\b{name}\b", text.code
        )
        names += (
            [name]
            if is_array
            and not is_cut
            and start < begins
            and role(name) in ("", "samples", "labels")
            else []
        )
    names.sort(key=lambda name: (not role(name), "train" not in name.lower()))
    return Entry("", [Parameter(name) for name in names[:8]])


def blank_binding(program: Program) -> Binding:
    """One to fill in, for a program that reflin could not give its data."""
    models = [e for e in program.entries if e.made_with == [] and re.search(TRAINS, e.method)]
    if not models:
        return Binding(set={"SAMPLES": "X", "LABELS": "t"}, read=["W", "BIAS"])
    data = "; model.SAMPLES = X; model.LABELS = t; "
    return Binding(program.spelled(models[0], {}).replace("; ", data))


def _declared_values(
    program: Program, entry: Entry, arguments: Mapping[str, Any]
) -> dict[Key, str]:
    """Those of `--arg`. A rate or a cap also serves a required one under another name."""
    by_role = {role(name): v for name, v in arguments.items() if role(name) in ("rate", "cap")}
    found = {}
    for key, (name, required, _) in entry.keyed().items():
        if name in arguments or (required and role(name) in by_role):
            value = arguments.get(name, by_role.get(role(name)))
            sized = isinstance(value, str) and SIZED.fullmatch(value)
            found[key] = (
                program.phrases.get(sized[1], "{0}").format(sized[2])
                if sized
                else program.literal(value)
            )
    return found


def _own_values(program: Program, entry: Entry) -> dict[Key, str]:
    """The constants in the program's own call of it, or in that of a file beside it."""
    sources, found = [program.source], dict[Key, str]()
    if not entry.name:
        return found
    if path := program.path:
        defines = rf"(?m)^\s*(def|class|function)\b.*\b{re.escape(entry.name)}\b"
        beside = sorted(filter(type(path).is_file, path.parent.glob(f"*{path.suffix}")))
        texts = (file.read_text("utf-8", "replace") for file in beside[:MOST_NEIGHBOURS])
        sources += [text for text in texts if entry.name in text and not re.search(defines, text)]
    for text, made in product(map(program.text, sources), (True, False)):
        names = [name for is_made, name in entry.keyed() if is_made == made]
        calls = text.calls(entry.name if made else entry.method or entry.name)
        for call, (k, name) in product(calls, enumerate(names)):
            value = call.get(name, call.get(k, ""))
            is_data = role(name) in ("samples", "labels") and name != "d"
            if LITERAL.fullmatch(value) and not is_data:
                found.setdefault((made, name), value)
    return found


def _slots(free: list[Key], entry: Entry) -> list[tuple[Key, ...]]:
    """The likeliest parameters for the samples and the labels, or for one array of both."""
    free = [key for key in free if role(key[1]) not in ("rate", "cap", "tolerance")]
    required = [key for key in free if entry.keyed()[key].required]

    def cost(slots: tuple[Key, ...]) -> float:
        total = sum(
            2.2 if role(k[1]) in ("size", "start", "bias") else 3
            for k in required
            if k not in slots
        )
        total -= 2 * bool(re.fullmatch(PER_CLASS, " ".join(name for _, name in slots)))
        for key, wanted in zip(slots, ("samples", "labels"), strict=False):
            total += {"": 0, "samples": 1, "labels": 1, wanted: -2}.get(role(key[1]), 2)
            total += (key not in required) + key[0] / 2 + free.index(key) / 100
        return total + (free.index(slots[0]) > free.index(slots[-1])) / 2

    pairs = [pair for pair in permutations(free[:8], 2) if pair[0][0] == pair[1][0]]
    return sorted([*pairs, *((key,) for key in free)], key=cost)[:3]


def _forms(
    program: Program, entry: Entry, slots: Sequence[Key], wishes: Wishes
) -> Iterator[tuple[float, Form]]:
    """Each with its cost."""
    say, layouts = program.phrases, _layouts(program.phrases, len(slots), wishes)
    if re.fullmatch(PER_CLASS, " ".join(name for _, name in slots)):
        layouts.sort(key=lambda form: form.layout != "classes")
    codings = {"pm1": "t", "01": "y", "12": say["12"]}
    order = ["01", "pm1", "12"] if entry.is_model else list(codings)
    if wishes.classes:
        order = ["12"] if wishes.labels == "12" else ["01", "12"]
    elif wishes.labels:
        order = [wishes.labels]
    shapes = ["{0}", say["turned"], *["t", say["one-hot"]] * bool(wishes.classes)]
    kinds = ["{0}", *(kind for sign, kind in program.kinds.items() if sign in program.source)]
    keeps = entry.made_with is not None and not slots[0][0]  # its weights last between calls
    for form, coding, shape, kind in product(layouts, order, dict.fromkeys(shapes), kinds):
        a, b = layouts.index(form), order.index(coding)
        if (b and "{1}" not in "".join(form.values)) or (
            shape != "{0}" and "{1}" not in form.values
        ):
            continue
        values = [kind.format(x.format("X", shape.format(codings[coding]))) for x in form.values]
        is_usual = not ((a and (form.ones or len(slots) == 1)) or (b and coding == "12"))
        cost = min(a, 1) + a / 10 + b / 100 + 3 * (b > 1) + (shape != "{0}") + (kind != "{0}") / 2
        labels, samples = (
            coding if "{1}" in "".join(form.values) else "pm1",
            kind.format(form.samples),
        )
        form = Form(values, samples, form.layout, form.ones, labels, kind, is_usual)
        yield cost, form
        if keeps and not a and program.text(program.source).repeats(entry.method):
            yield cost + 0.1, form._replace(loop=say["many times"].format("CALL"))
        if keeps and form.layout in ("rows", "augmented") and shape == "{0}":
            loop = say["each sample"].format("CALL", *values)
            yield cost + 1.5, form._replace(values=["x", "label"], loop=loop, is_usual=False)


def _layouts(say: Mapping[str, str], count: int, wishes: Wishes) -> list[Form]:
    """In a value, {0} stands for the samples and {1} for the labels."""
    ones = {"": "{0}", "last": say["ones last"], "first": say["ones first"]}
    columns = say["columns"]
    forms = [
        Form([x, "{1}"], x, "augmented" if place else "rows", place) for place, x in ones.items()
    ]
    forms += [Form(["X1", "X2"], layout="classes")]
    forms += [
        Form([columns.format(y), "{1}"], columns.format(y), "columns", k) for k, y in ones.items()
    ]
    forms += [Form([columns.format("X1"), columns.format("X2")], columns, "classes")]
    if count == 1:
        joins = product(ones.items(), ("labelled", "label first"))
        forms = [Form([say[join].format(x, "{1}")], x, join, place) for (place, x), join in joins]
    if count == 1 or wishes.layout == "normalised":
        forms.insert(1, Form(["Y", "{1}"][:count], ones["last"], "normalised", "last"))
    if wishes.layout != "rows":
        places = {"augmented": "first" if wishes.bias == "first" else "last", "normalised": "last"}
        return [f for f in forms if (f.layout, f.ones) == (wishes.layout, places.get(f.layout, ""))]
    return [f for f in forms if not (wishes.classes and f.layout in ("classes", "normalised"))]


def _options(
    program: Program, name: str, own: str | None, form: Form, wishes: Wishes
) -> dict[str, bool]:
    """Values for a required parameter that is not the data, and whether each is more than a guess.
    A size is, because a wrong one shows in the size of the answer."""
    kind, say, count = role(name), program.phrases, re.fullmatch(r"(\d+)L?", own or "")
    sizes = ["d + 1", "d"] if form.ones else ["d", "d + 1"]
    sizes.insert(0 if re.search(r"(?i)^[mn]$|sampl|rows|points|examp", name) else 2, "n")
    if re.search("(?i)class|out|^k$", name):
        sizes = [str(wishes.classes)] if wishes.classes else ["1", "2"]
    sized = {size: size != "n" or size == sizes[0] for size in sizes}
    if kind == "cap" and (not own or (count and int(count[1]) < 20)):
        return {"200": bool(own)}  # a demonstration's few passes say nothing of the code
    if own:
        sized = sized if count and kind not in ("rate", "cap") else {}
        return sized | {own: True} if kind == "size" else {own: True} | sized
    starts = [
        say[fill].format(size)
        for fill in ("zeros", "ones")
        for size in ("d + 1", "d")[: 2 - bool(form.ones)]
    ]
    guesses = {
        "rate": [str(wishes.rate)],
        "tolerance": ["1e-8"],
        "start": [x for start in starts for x in (start, say["turned"].format(start))],
        "bias": ["0", say["ones"].format("n")],
        "samples": [form.values[0], *sizes[:2]],
        "labels": [*form.values[1:], *["d"] * (name == "d")],
    }
    return sized if kind == "size" else dict.fromkeys(guesses.get(kind, ()), False)
