"""The result of a check, and its wording."""

import re
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

CHECKS = {
    "answers": "gives finite weights of the right shape",
    "terminates": "ends where it should",
    "separates": "separates separable data",
    "verdict": 'says "not separable" only when it should',
    "rule": "moves the weights as this method does",
    "steps": "each step that was seen is a step of this method",
    "replay": "follows a known version step for step",
    "minimum": "minimises the squared error",
    "direction": "finds Fisher's direction",
    "threshold": "cuts it in a valid place",
    "predictions": "predicts what its weights say",
    "required": "follows the conventions that were asked for",
}
LARGEST_SHOWN = 100  # numbers in an input that is printed beside its snippet
WIDTH = 98
EVIDENCE = {
    "replay": "replaying the textbook's method under its conventions",
    "steps": "judging each of its steps",
    "properties": "properties alone",
}


def error_place(error: str) -> tuple[str | None, int | None, int | None]:
    """The file, the cell and the line with which a target's error ends."""
    found = re.search(r"\(([^()]+?)(?:, cell (\d+))?, line (\d+)\)$", error)
    return (found[1], (found[2] and int(found[2])) or None, int(found[3])) if found else (None,) * 3


@dataclass(frozen=True)
class Check:
    name: str
    outcome: str  # "passed", "failed" or "skipped"
    cases: int
    detail: str


@dataclass(frozen=True)
class Bug:
    check: str
    name: str | None
    message: str
    case: str
    X: list[list[float]]
    t: list[int]
    got: str
    expected: str
    first_divergence: str | None  # the first wrong step, or the first wrong variable
    snippet: str
    file: str | None = None
    cell: int | None = None  # of a notebook, within which the line is counted
    line: int | None = None
    source: str | None = None  # of that line
    run: list[list[float]] = field(default_factory=list)  # its weights up to the fault, bias last
    reference: list[list[float]] = field(default_factory=list)  # where its last step should lead

    @property
    def where(self) -> str:
        cell = f", cell {self.cell}" if self.cell else ""
        return f"{Path(self.file).name}{cell}, line {self.line}" if self.file else ""

    @property
    def headline(self) -> str:
        words = self.message
        if self.name and "raises" not in words and self.check != "required":
            is_symbol = self.name.startswith("b ")
            words = f"{self.name if is_symbol else self.name[0].upper() + self.name[1:]}."
        return f"{words} See {self.where}." if self.source else words

    def __str__(self) -> str:
        lines = (
            [f"Bug: {self.name}", f"  {self.message}"] if self.name else [f"Bug: {self.message}"]
        )
        if self.source:
            lines += ["", f"  {self.where}:", f"      {self.source}"]
        if self.first_divergence:
            wrapped = textwrap.wrap(self.first_divergence, WIDTH, break_on_hyphens=False)
            lines += [*(f"  {line}" for line in wrapped), ""]
        if len(self.X) and len(self.X) * len(self.X[0]) > LARGEST_SHOWN:
            lines.append(f"  input     {len(self.X)} samples of {len(self.X[0])} features, below")
        elif self.X:
            lines += [f"  input     X = {self.X}", f"            t = {self.t}"]
        lines += [f"  got       {self.got}", f"  expected  {self.expected}"]
        if self.snippet:
            lines += ["  To reproduce:", *(f"    {line}" for line in self.snippet.splitlines())]
        return "\n".join(lines)


@dataclass(frozen=True)
class Robustness:
    case: str
    purpose: str
    ok: bool
    detail: str


@dataclass(frozen=True, repr=False)
class Report:
    """`verdict` is "pass", "variant", "bug" or "inconclusive"; `reason` says why in a line."""

    method: str
    verdict: str
    reason: str
    checks: tuple[Check, ...]
    conventions: dict[str, str] = field(default_factory=dict)
    bugs: tuple[Bug, ...] = ()
    findings: tuple[str, ...] = ()  # hangs, crashes, noise and malformed answers
    robustness: tuple[Robustness, ...] = ()
    confirmed: str | None = None  # one of EVIDENCE; None if there is no verdict
    warnings: tuple[str, ...] = ()  # valid conventions that can hurt
    sizes: dict[str, int] = field(default_factory=dict)  # of the inputs that counted
    unchecked: tuple[str, ...] = ()
    entry: str = ""  # the function or class that was taken from a file
    binding: str = ""  # how it was called, as flags
    adapter: str = ""  # a command line to correct, if it could not be called
    errors: dict[str, dict[str, int]] = field(default_factory=dict)  # of a result, on each set

    def __bool__(self) -> bool:
        return self.ok

    @property
    def ok(self) -> bool:
        return self.verdict in ("pass", "variant")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        ran = [check for check in self.checks if check.outcome != "skipped"]
        failed = sum(check.outcome == "failed" for check in ran)
        lines = [f"{self.method}: {self.verdict}. {self.reason}"]
        for bug in self.bugs[:1]:
            lines += ["", str(bug), ""]
        if self.entry:
            lines.append(f"The entry point taken is {self.entry}.")
        if self.binding:
            lines.append(f"Binding: {self.binding}")
        if self.ok:
            inputs, rows, features = (self.sizes[key] for key in ("inputs", "rows", "features"))
            many = f"{inputs} inputs of up to " * (inputs > 1)
            how = EVIDENCE[self.confirmed or ""]
            lines.append(f"Confirmed by {how}, on {many}{rows} rows and {features} features.")
        for name, found in self.errors.items():
            wrong, count = found["errors"], found["samples"]
            lines.append(
                f"On the {name} data these weights make {wrong:,} errors in {count:,} samples: "
                f"{1 - wrong / count:.2%} are right."
            )
        sections = {
            "Conventions": [f"{topic}: {words}" for topic, words in self.conventions.items()],
            "It also fails these, perhaps for the same reason": [x.headline for x in self.bugs[1:]],
            "A command line to correct": self.adapter.splitlines(),
            "Warnings": list(self.warnings),
            "Not checked": list(self.unchecked) if self.ok else [],
            "Findings": list(self.findings),
            f"Checks: {len(ran)} ran, {failed} failed, {len(self.checks) - len(ran)} skipped": [
                f"{check.outcome:8}{check.name}: {check.detail}" for check in self.checks
            ],
        }
        if self.robustness:
            met = f"{sum(item.ok for item in self.robustness)} of {len(self.robustness)}"
            title = f"Robustness, which alters no verdict: right on {met} ill-conditioned inputs"
            sections[title] = [f"{r.case}: {r.detail}" for r in self.robustness if not r.ok]
        for title, items in sections.items():
            if title.startswith("Checks") and not ran:
                continue
            if items or title.startswith("Robustness"):
                lines += ["", title, *(f"  {item}" for item in items)]
        return "\n".join(lines)
