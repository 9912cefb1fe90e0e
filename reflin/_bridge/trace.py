"""The tables of `reflin trace`, from a run of the method's textbook twin in exact arithmetic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reflin_oracle import textbook
from reflin_oracle._exact import dot, matrix, normalised_samples, vector
from reflin_oracle.textbook import Run, _joint, _working

MAX_SAMPLES, MAX_DUAL_SAMPLES, MAX_FEATURES, MAX_VALUES = 2000, 250, 64, 20_000
MAX_GRID = 1000
# A run is cut short, and says so, once it has passed one of these.
MAX_BITS, MAX_CORRECTIONS, MAX_VALUES_VISITED = 8000, 5000, 150_000

Row = dict[str, Any]


@dataclass
class Exercise:
    """A method on a few samples. `t` is ±1, or for the joint rule the labels of its `classes`."""

    method: Any
    options: dict[str, Any]  # those that the user gave
    X: np.ndarray
    t: np.ndarray
    bias: bool
    classes: Sequence[Any] = ()

    def first_weights(self, given: Any) -> Any:
        """(w, w0), or a row of them for each class. A generator draws them as `fit` does."""
        shape = len(self.classes) or 1, self.X.shape[1] + 1
        if isinstance(given, np.random.Generator):
            given = given.standard_normal(shape) * np.append(np.ones(shape[1] - 1), self.bias)
        start = np.broadcast_to(0.0 if given is None else given, shape).tolist()
        return start if self.classes else start[0]

    def work(self, steps: int, start: Any) -> tuple[Sequence[Run], list[str]]:
        """The run, or one for each class; and what the reader should know."""
        name, n, d = self.method.name, len(self.X), self.X.shape[1] * (len(self.classes) or 1)
        most = MAX_DUAL_SAMPLES if name == "dual-perceptron" else MAX_SAMPLES
        if n > most or d > MAX_FEATURES or n * d > MAX_VALUES:
            spread = " over its classes" * bool(self.classes)
            raise ValueError(
                f"trace takes at most {most:,} samples, {MAX_FEATURES} features and {MAX_VALUES:,} "
                f"values for {name}, and this file has {n:,} by {d:,}{spread}; use reflin fit"
            )
        if self.options.get("grid", 0) > MAX_GRID:
            raise ValueError(f"trace takes a --grid of at most {MAX_GRID:,}")
        twin = getattr(textbook, "joint_perceptron" if self.classes else name.replace("-", "_"))
        options = self.options | ({} if self.bias else {"bias": False})
        if self.method._direct:
            return [twin(self.X, self.t, **options)], []

        is_shuffled = options.get("order") == "shuffle"
        notes = ["The same seed shuffles differently in reflin fit."] * is_shuffled
        # Fractions can lengthen at every step, so find out by doubling how far is practical.
        cap = 1
        while True:
            found = twin(self.X, self.t, max_steps=cap, start=start, **options)
            run, *_ = runs = found if self.classes else [found]
            if run.status != "max_steps" or cap == steps:
                return runs, notes
            bits = max(x.denominator.bit_length() for x in run.history[-1].a)
            if bits > MAX_BITS or run.updates > MAX_CORRECTIONS or cap * n * d > MAX_VALUES_VISITED:
                stop = "Stopped before --steps: the exact table grows too long. Use reflin fit."
                return runs, [*notes, stop]
            cap = min(2 * cap, steps)

    def working(self, run: Run) -> Row:
        """The named intermediates of a closed form."""
        if self.method.name == "fisher":
            pooling = {name: x for name, x in self.options.items() if name in ("pool", "shrinkage")}
            return _working.fisher_working(self.X, self.t, run, **pooling)
        if self.method.name not in ("least-squares", "ho-kashyap"):
            return {}
        found = _working.least_squares_working(self.X, self.t, run, self.bias)
        unused = ("(YᵀY)⁺", "Y⁺") if self.options.get("ridge") else ()  # a does not come by them
        return {symbol: value for symbol, value in found.items() if symbol not in unused}

    def visits(self, run: Run) -> Iterator[Row]:
        """Every sample that a perceptron looked at."""
        for step, seen, scores, corrected, a in run.visits:
            for i, score in zip(seen, scores, strict=True):
                row = {"step": step, "sample": i + 1, "a.y": score}
                yield row | {"corrected": "yes" if i in corrected else "no"} | self._weights(a)

    def table(self, runs: Sequence[Run], start: Any) -> Iterator[Row]:
        """A row for each correction, or else for each step, or else for each sample."""
        name, run = self.method.name, runs[0]
        if self.classes:
            yield from self._joint_corrections(runs, start)
        elif run.corrections or "perceptron" in name:
            yield from self._corrections(run, start)
        elif not self.method._direct:
            for number, (a, b, e) in enumerate(run.history, start=1):
                targets = {"b": b, "e": e} if name == "ho-kashyap" else {}
                yield {"step": number, **self._weights(a), **targets, "J_s": dot(e or (), e or ())}
        else:
            for i, y in enumerate(normalised_samples(self.X, self.t, self.bias)):
                t, margin, b = int(self.t[i]), dot(run.a, y), run.history[0].b
                row: Row = {"b": b[i], "a.y": margin, "e": margin - b[i]} if b else {}
                yield {"sample": i + 1} | (row or {"t": t, "g(x)": t * margin})

    def _corrections(self, run: Run, start: Any) -> Iterator[Row]:
        Y, before = normalised_samples(self.X, self.t, self.bias), vector(start)
        counts, scores = [0] * len(Y), (visit.scores for visit in run.visits if visit.corrected)
        for k, (step, corrected, a) in enumerate(run.corrections, start=1):
            row: Row = {"k": k, "step": step}
            if not self.method._sequential:
                row["samples"] = [i + 1 for i in corrected]
                row["J_p"] = -sum(dot(before, Y[i]) for i in corrected)
            elif self.method._kernel:
                row |= {"sample": corrected[0] + 1, "t.g": next(scores)[0]}
            else:
                row |= {"sample": corrected[0] + 1, "a.y": dot(before, Y[corrected[0]])}
            if b := run.history[0].b:  # Widrow-Hoff
                row["b - a.y"] = b[corrected[0]] - row["a.y"]
            if run.counts:
                counts[corrected[0]] += 1
                row["counts"] = tuple(counts)
            yield row | self._weights(before := a)

    def _joint_corrections(self, runs: Sequence[Run], start: Any) -> Iterator[Row]:
        """With the scores that led to each, and every discriminant after it."""
        samples, codes, _ = _joint.labelled_rows(self.X, self.t, self.bias)
        before, names = matrix(start), [str(label) for label in self.classes]
        for k, entries in enumerate(zip(*(run.corrections for run in runs), strict=True), start=1):
            step, (i,), _ = entries[0]
            rival = names[_joint.rival(sum(before, ()), samples[i], codes[i])]
            row = {"k": k, "step": step, "sample": i + 1, "class": names[codes[i]], "rival": rival}
            row["scores"] = tuple(dot(a, samples[i]) for a in before)
            before = tuple(entry.a for entry in entries)
            yield row | {f"a[{name}]": a for name, a in zip(names, before, strict=True)}

    def _weights(self, a: Sequence[Any]) -> Row:
        """Unless the vector is a kernel's or the joint rule's."""
        return {} if self.classes or self.method._kernel else {"w": a[:-1], "w0": a[-1]}
