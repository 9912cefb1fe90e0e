"""What a step must be. Every iterative method adds a positive multiple of one of a few moves.

A method says which moves are open at given weights. A step is then read as a rate times one of
them, and it is wrong in its direction, in its choice of sample, in its size or in its bias.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ._answers import listed
from ._case import Case
from ._precision import Precision
from ._traces import Step, Trace

CLEAR = 8  # times its rounding: a smaller step cannot be read


class Options(NamedTuple):
    moves: np.ndarray  # what a step may add at a rate of 1, one to a row
    samples: Sequence[Any]  # that each move is made of
    # The rate, times one of a move's scales, must never grow. NaN sets no limit.
    scales: np.ndarray
    likeliest: np.ndarray  # whether each is, to show beside a step that is none of them
    is_open: bool = False  # rounding may have opened another


class Move(NamedTuple):
    """A step, read as `rate` times `unit`."""

    number: int
    step: Step
    samples: np.ndarray
    unit: np.ndarray
    scales: np.ndarray
    rate: float  # NaN if it is no multiple of any move, of which `unit` is then the nearest
    bias_rate: float  # NaN if the move's bias is too small to show it
    error: float  # of the rate, relative to it
    bias_slack: float


class Wrong(NamedTuple):
    kind: Literal["direction", "sample", "size", "bias"]
    move: Move
    right: np.ndarray  # what the rule adds there


def named(case: Case, samples: np.ndarray) -> str:
    if len(samples) == 1:
        i, label = samples[0], f"{case.t[samples[0]]:{'' if case.classes else '+'}d}"
        return f"sample {i + 1}, x = {listed(case.X[i])}, of class {label}"
    is_all = len(samples) == len(case.t)
    return "all the samples" if is_all else f"samples {listed(np.sort(samples) + 1)[1:-1]}"


class Law:
    """A method's steps, with the constants that these traces show."""

    noun = "w"
    fastest = np.inf  # of the rates
    free = 0  # steps at the start that may be anything
    size_rule = "The rate is positive, and fixed or falling."

    def __init__(self, traces: dict[Case, Trace], precision: Precision) -> None:
        self.traces, self.precision = traces, precision
        self.moves, self.wrongs = cache(self._moves), cache(self._wrongs)

    def options(self, case: Case, step: Step) -> Options | None:
        raise NotImplementedError

    def noise(self, case: Case, step: Step) -> float:
        """How far the target's own sums may be off, beyond the rounding of its weights."""
        return 0.0

    def bias_units(self, case: Case) -> dict[str, float]:
        """In which the bias's step may be set, by their words."""
        return {"": 1.0}

    def is_due(self, case: Case, move: Move) -> bool:
        """Whether the rule acts on those samples."""
        return True

    def right_rate(self, case: Case, move: Move, allowed: np.ndarray) -> float | None:
        """None if the move's is right. `allowed` is the least so far, at each scale."""
        if move.rate < 0:
            return -move.rate
        grows = (move.rate * move.scales > allowed * (1 + move.error)).all()
        return float((allowed / move.scales)[0]) if grows else None

    def _moves(self, case: Case, trace: Trace) -> list[Move]:
        """Of the steps that can be read."""
        found = (self._read(case, k, step) for k, step in enumerate(trace.steps) if k >= self.free)
        return [move for move in found if move]

    def shown(self) -> Iterator[tuple[Case, Move]]:
        """The moves of its own traces that go the right way."""
        for case, trace in self.traces.items():
            yield from ((case, move) for move in self.moves(case, trace) if move.rate > 0)

    def _read(self, case: Case, number: int, step: Step) -> Move | None:
        K = case.classes or 1
        slack = self.precision.step_slack(step.before, step.after, K)
        change, pushed = step.change[:-K], step.change[-K:]
        size, blur = np.abs(change).max(), slack[:-K].max() + self.noise(case, step)
        # On one feature every step is a multiple of every move.
        is_faint = size <= CLEAR * blur and (size or np.abs(pushed).max() <= CLEAR * slack[-1])
        if len(change) < 2 * K or is_faint or not (options := self.options(case, step)):
            return None
        F, B = options.moves[:, :-K], options.moves[:, -K:]
        lengths = np.maximum((F * F).sum(axis=1), 1e-300)
        if (
            not size
            and (lengths <= self.precision.relative**2 * (B * B).sum(axis=1) + 1e-300).any()
        ):
            return None  # a move that adds nothing to w
        rates, error = F @ change / lengths, 4 * blur / (size or np.inf)
        fits = (np.abs(change - rates[:, None] * F).max(axis=1) <= 2 * blur) & (size > 0)
        if (forwards := fits & (rates > 0)).any():
            fits, k = forwards, int(forwards.argmax())
            if np.ptp(rates[fits]) > error * rates[fits].min() or (B[fits] != B[k]).any():
                return None  # several moves point that way
        elif options.is_open:
            return None
        else:
            k = int(np.lexsort((np.abs(rates) * lengths**0.5, options.likeliest, fits))[-1])
        is_clear = np.abs(B[k]).max() > 100 * self.precision.relative * np.abs(F[k]).max()
        return Move(
            number,
            step,
            np.atleast_1d(options.samples[k]),
            options.moves[k],
            options.scales[k],
            rates[k] if fits[k] else np.nan,
            pushed @ B[k] / (B[k] @ B[k]) if is_clear else np.nan,
            error,
            slack[-K:].max(),
        )

    @cached_property
    def bias_step(self) -> tuple[float, str]:
        """The commonest ratio of the bias's rate to the weights', and its unit."""
        found = Counter(
            (float(f"{ratio / unit:.4g}"), words)
            for case, move in self.shown()
            if (ratio := move.bias_rate / move.rate) > 0
            for words, unit in self.bias_units(case).items()
        )
        has_bias = any(trace.states[:, -1].any() for trace in self.traces.values())
        # Ratios of four digits may differ by the rounding that they were read through.
        near = {
            x: sum(k for y, k in found.items() if x[1] == y[1] and abs(x[0] / y[0] - 1) < 1e-3)
            for x, _ in found.most_common(8)
        }
        return max(near, key=lambda x: (near[x], x[0] == 1), default=(float(has_bias), ""))

    def _wrongs(self, case: Case, trace: Trace) -> list[Wrong]:
        found, allowed, K = [], np.array([self.fastest]), case.classes or 1
        factor = self.bias_step[0] * self.bias_units(case)[self.bias_step[1]]
        can_move_w = any(move.rate > 0 for move in self.moves(case, trace))
        can_move_w |= any(self.shown()) and not case.fresh
        for move in self.moves(case, trace):
            unit = np.append(move.unit[:-K], factor * move.unit[-K:])
            if can_move_w and not move.step.change[:-K].any():
                found.append(Wrong("bias", move, 0 * unit))
                continue
            if np.isnan(move.rate):
                rates = (abs(move.bias_rate) / (factor or 1), *(m.rate for _, m in self.shown()), 1)
                found.append(Wrong("direction", move, next(x for x in rates if x > 0) * unit))
                continue
            if not self.is_due(case, move):
                found.append(Wrong("sample", move, 0 * unit))
            if (rate := self.right_rate(case, move, allowed)) is not None:
                found.append(Wrong("size", move, rate * unit))
            else:
                allowed = np.fmin(allowed, move.rate * move.scales * (1 + move.error))
            right = np.append(move.step.change[:-K], move.rate * unit[-K:])
            slack = move.bias_slack + (move.error + 2e-3) * np.abs(right[-K:]).max()
            slack += self.precision.relative * np.abs(right).max() * factor  # of a sum that cancels
            if np.abs(move.step.change - right).max() > slack:
                found.append(Wrong("bias", move, right))
        return found

    def explain(self, case: Case, wrong: Wrong) -> str:
        move, K = wrong.move, case.classes or 1
        whom, change = named(case, move.samples), move.step.change
        added = f"added {listed(change[:-K])} to {self.noun}"
        if wrong.kind == "bias":
            got, right = (listed(x[-K:])[1:-1] for x in (change, wrong.right))
            if np.isnan(move.rate):
                return (
                    f"It added {got} to the bias alone. A step moves {self.noun} too, or nothing."
                )
            return (
                f"For {whom}, it {added} and {got} to the bias. The rule adds {right} to the bias."
            )
        if wrong.kind == "sample":
            scores = [move.unit] if case.classes else case.Y[move.samples]
            scores = scores @ move.step.before
            whom = named(case, move.samples[[scores.argmax()]])
            return (
                f"It corrected {whom}, which was already right: its margin was {max(scores):.6g}."
            )
        rule = f"For {whom}, the rule adds {listed(wrong.right[:-K])}."
        if wrong.kind == "size":
            return f"It {added}, at a rate of {move.rate:.6g}. {self.size_rule} {rule}"
        return f"It {added}, which is no step of this method. {rule}"
