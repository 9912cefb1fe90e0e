"""Bindings that run a file as its author does, with reflin's data in place of its own."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ._binding import Binding, Parameter
from ._forms import DATA, Proposal, Wishes, forms, role, slots_among
from ._program import Program
from ._proposals import ENOUGH_PASSES, FEW_PASSES, TRAINS, cheapest
from ._slice import needed
from ._source import LITERAL, Source

MOST_SCRIPTS, BLIND = 60, 4  # proposals; and places that are tried though no value shows them


def replacements(program: Program, hints: Sequence[str], wishes: Wishes) -> list[Proposal]:
    """The file first runs on its own data, whose values show where that is and what form it has.
    One with no sign of the method is never run."""
    source, wanted = program.source, "|".join(hints)
    weights = {name for name in source.variables if role(name) == "start"}
    used = {name for statement in source.statements for name in statement.reads - statement.writes}
    idle = [e for e in program.entries if not (e.parameters or e.is_model or e.name in used)]
    mains = [e for e in idle if re.search(f"{wanted}|{TRAINS}|main", e.name, re.I)]
    call = source.spelled(mains[0], {}) if mains else ""
    acts = call or any(s.reads and not s.defines for s in source.statements)
    is_about_it = re.search(wanted, f"{program.path and program.path.name} {source.text}", re.I)
    if not (acts and (weights or is_about_it)):
        return []
    sites = _sites(source)
    own = _own_data(program, call, list(sites), weights)

    def costed() -> Iterator[tuple[float, Proposal]]:
        for place, slots in enumerate(slots_among([Parameter(name, False) for name in own])):
            seen = [own[slot.name] for slot in slots]
            for cost, form in (
                forms(source, slots, wishes) if place < BLIND or seen[0].ndim > 1 else ()
            ):
                n, d = form.size(seen) or (0, None)
                # A form that fits leaves open only how the labels lie, and what holds them.
                rest = place / 50 + (form.shape != "{0}") + (form.kind != "{0}") / 2
                for k in (-1, 0) if n or place < BLIND else ():  # the last assignment, or the first
                    keys = [sites[slot.name][k] for slot in slots]
                    data = dict(zip(keys, form.values(source.say), strict=False))
                    for j, sizes in enumerate(_sizes(source, data, n * (form.layout != "classes"))):
                        proposal = Proposal(Binding(call, data | sizes), form=form, slots=slots)
                        total = (rest if n else 2 + place + cost) + (k + 1 + j) / 3
                        yield total, proposal._replace(dimension=d)

    return cheapest(costed())[:MOST_SCRIPTS]


def _sites(source: Source) -> dict[str, list[str]]:
    """For each variable that may hold data, what --set calls each assignment that may give it."""
    found, counts = dict[str, list[str]](), Counter[str]()
    for assignment in source.assignments:
        value = source.of(assignment.value)
        uses_weights = "start" in map(role, value.found(r"\b(\w{2,}|w)\b(?!\s*=)"))
        is_one = re.search(r"[\[(]\s*[ijk]\b", value.code) or LITERAL.fullmatch(value.text)
        counts.update(assignment.targets)
        for name in () if uses_weights or is_one else assignment.targets:
            found.setdefault(name, []).append(f"{name}@{counts[name]}".removesuffix("@1"))
    return found


def _own_data(
    program: Program, call: str, names: list[str], weights: set[str]
) -> dict[str, np.ndarray]:
    """The arrays among these variables, the likeliest first. One that gets no value, as when a
    file is missing, is empty, and is kept unless the weights plainly do not depend on it."""
    names.sort(key=lambda name: ("train" not in name.lower(), role(name) not in DATA))
    values = program.run(Binding(call, read=names), {}, names).get("values", [{}] * len(names))
    causes = " ".join(s.text for s in needed(program.source.statements, weights, set()))
    feeding, own = {*re.findall(r"[\w.]+", causes)} & {*names} - weights, {}
    for name, found in zip(names, values, strict=True):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            array = np.array(found.get("value", []), float)
            if array.size > 2 or ("value" not in found and (name in feeding or not feeding)):
                own[name] = array
    return own


def _sizes(source: Source, data: Mapping[str, str], n: int) -> Iterator[dict[str, str]]:
    """A script may spell out the number of its samples, and make too few passes for others."""
    caps = {
        name: ENOUGH_PASSES
        for name, text in source.constants.items()
        if role(name) == "cap"
        and text.isdigit()
        and (2 < int(text) < FEW_PASSES or int(text) == n > 0)
    }
    if n and source.edited(dict.fromkeys([*data, *caps], "0")).places(str(n)):
        yield caps | {str(n): "n"}
    yield caps
