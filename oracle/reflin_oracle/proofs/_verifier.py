"""All that a sceptic has to believe: two checks on plain integers.

Y is the normalised samples t_i·(x_i, 1) times a common denominator. Both checks cannot pass on
the same data, since a·Σ λ_i y_i would be both positive and 0.
"""

from collections.abc import Iterable, Sequence
from operator import mul


def dot(u: Sequence[int], v: Sequence[int]) -> int:
    return sum(map(mul, u, v))


def separates(a: Sequence[int], Y: Iterable[Sequence[int]]) -> bool:
    """Ya > 0: every sample lies strictly on its own side."""
    return all(len(a) == len(y) and dot(a, y) > 0 for y in Y)


def cancels(weights: Sequence[int], Y: Sequence[Sequence[int]]) -> bool:
    """Some samples, with positive weights, sum to 0: no a can give them all a positive score."""
    return (
        len(weights) == len(Y) > 0
        and all(weight > 0 for weight in weights)
        and all(dot(weights, column) == 0 for column in zip(*Y, strict=True))
    )
