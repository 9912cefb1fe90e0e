"""The tables of `reflin trace` for the two rules whose vector is not one (w, w0)."""

import sys
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from reflin._cli import _files, _output

if TYPE_CHECKING:
    from reflin_oracle.textbook import Run

Row = dict[str, Any]


class Classes(NamedTuple):
    table: Any
    classes: list[Any]

    def lines(self) -> list[str]:
        names = ", ".join(map(str, self.classes))
        return [*_output.reading_lines(self.table), f"Classes: {names}"]

    def json(self) -> dict[str, Any]:
        data = _output.reading_json(self.table)
        return {"classes": list(map(str, self.classes)), "data": data, "warnings": []}


def read_classes(file: Path, layout: Any) -> Classes:
    table = _files.read(file, layout, exact=True)
    return Classes(table, sorted(set(table.labels.tolist())))


def joint_table(runs: Sequence["Run"], X: Any, labels: Any, start: Any, bias: bool) -> list[Row]:
    """Each correction, with the scores that led to it and every discriminant after it."""
    from reflin_oracle._exact import dot, matrix
    from reflin_oracle.textbook._joint import labelled_rows, rival

    (samples, codes, _), names = labelled_rows(X, labels, bias), sorted(set(labels.tolist()))
    before, rows = matrix(start), []
    for k, entries in enumerate(zip(*(run.corrections for run in runs), strict=True), start=1):
        step, (i,), _ = entries[0]
        other = rival(sum(before, ()), samples[i], codes[i])
        row = {"k": k, "step": step, "sample": i + 1, "class": str(names[codes[i]])}
        row |= {"rival": str(names[other]), "scores": tuple(dot(a, samples[i]) for a in before)}
        before = tuple(entry.a for entry in entries)
        rows.append(row | {f"a[{name}]": a for name, a in zip(names, before, strict=True)})
    return rows


def kernel_table(run: "Run", X: Any, t: Any, options: dict[str, Any]) -> list[Row]:
    from reflin_oracle._exact import dot, zeros
    from reflin_oracle.textbook._kernels import kernel_matrix

    K = kernel_matrix(X, **{k: x for k, x in options.items() if k not in ("rate", "keep")})
    before, counts, rows = zeros(len(K)), [0] * len(K), []
    for k, (step, (i,), a) in enumerate(run.corrections, start=1):
        counts[i] += 1
        margin, before = int(t[i]) * dot(before, K[i]), a[:-1]
        rows.append({"k": k, "step": step, "sample": i + 1, "t.g": margin, "counts": tuple(counts)})
    return rows


def visits_table(runs: Sequence["Run"], X: Any) -> list[Row]:
    """Every sample that a perceptron looked at, and its weights afterwards if they are (w, w0)."""
    rows = []
    for step, seen, scores, corrected, a in runs[0].visits:
        weights = {"w": a[:-1], "w0": a[-1]} if len(runs) == 1 and len(a) == X.shape[1] + 1 else {}
        for i, score in zip(seen, scores, strict=True):
            mark = "yes" if i in corrected else "no"
            rows.append({"step": step, "sample": i + 1, "a.y": score, "corrected": mark} | weights)
    return rows


def floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: floats(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [floats(item) for item in value]
    if isinstance(value, Fraction):
        return float(value) if abs(value) <= sys.float_info.max else None
    return value
