"""The result of a check, and its wording."""

from dataclasses import asdict, dataclass, field
from typing import Any

CHECKS = {
    "answers": "gives finite weights of the right shape",
    "terminates": "ends where it should",
    "separates": "separates separable data",
    "verdict": 'says "not separable" only when it should',
    "rule": "moves the weights as this method does",
    "replay": "follows a known version step for step",
    "minimum": "minimises the squared error",
    "direction": "finds Fisher's direction",
    "threshold": "cuts it in a valid place",
    "predictions": "predicts what its weights say",
    "required": "follows the conventions that were asked for",
}
LONGEST_SHOWN = 2000  # characters of a line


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
    first_divergence: str | None
    snippet: str

    @property
    def headline(self) -> str:
        if not self.name or "raises" in self.message or self.check == "required":
            return self.message
        is_symbol = self.name.startswith("b ")
        return f"{self.name if is_symbol else self.name[0].upper() + self.name[1:]}."

    def __str__(self) -> str:
        lines = [
            f"Bug: {self.name or 'a property fails'}",
            f"  {self.message}",
            f"  input     X = {self.X}",
            f"            t = {self.t}",
            f"  got       {self.got}",
            f"  expected  {self.expected}",
        ]
        if self.first_divergence:
            lines.append(f"  diverges  {self.first_divergence}")
        lines += ["  To reproduce:", *(f"    {line}" for line in self.snippet.splitlines())]
        cut = " ... (whole in --json, and in the bug's fields)"
        return "\n".join(x if len(x) < LONGEST_SHOWN else x[:200] + cut for x in lines)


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
    confirmed: str | None = None  # "replay" or "properties"; None if there is no verdict
    warnings: tuple[str, ...] = ()  # valid conventions that can hurt
    sizes: dict[str, int] = field(default_factory=dict)  # of the inputs that counted
    unchecked: tuple[str, ...] = ()
    entry: str = ""  # the function or class that was taken from a file
    binding: str = ""  # how it was called and read, as flags
    adapter: str = ""  # a command line to correct, if it could not be called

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
        if self.entry:
            lines.append(f"The entry point taken is {self.entry}.")
        if self.binding:
            lines.append(f"Binding: {self.binding}")
        if self.ok:
            how = {"replay": "replaying the exact twin", "properties": "properties alone"}
            sizes = "{inputs} inputs of up to {rows} rows and {features} features".format(
                **self.sizes
            )
            lines.append(f"Confirmed by {how[self.confirmed or '']}, on {sizes}.")
        for bug in self.bugs:
            lines += ["", str(bug)]
        sections = {
            "Conventions": [f"{topic}: {words}" for topic, words in self.conventions.items()],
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
            lines_of_misses = [f"{r.case}: {r.detail}" for r in self.robustness if not r.ok]
            sections[f"Robustness, apart from the verdict: {met} hard inputs met"] = lines_of_misses
        for title, items in sections.items():
            if title.startswith("Checks") and not ran:
                continue
            if items or title.startswith("Robustness"):
                lines += ["", title, *(f"  {item}" for item in items)]
        return "\n".join(lines)
