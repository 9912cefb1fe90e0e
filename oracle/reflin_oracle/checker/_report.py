"""The result of a check, and its wording."""

from dataclasses import asdict, dataclass, field
from typing import Any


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

    @property
    def ok(self) -> bool:
        return self.verdict in ("pass", "variant")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        ran = [check for check in self.checks if check.outcome != "skipped"]
        failed = sum(check.outcome == "failed" for check in ran)
        lines = [f"{self.method}: {self.verdict}. {self.reason}"]
        for bug in self.bugs:
            lines += ["", str(bug)]
        sections = {
            "Conventions": [f"{topic}: {words}" for topic, words in self.conventions.items()],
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
            if items or title.startswith("Robustness"):
                lines += ["", title, *(f"  {item}" for item in items)]
        return "\n".join(lines)
