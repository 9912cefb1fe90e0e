"""What a run carries, and what it reports."""

import dataclasses
import enum
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array


class Status(enum.IntEnum):
    RUNNING = 0  # seen only between calls of `step`
    CONVERGED = 1
    MAX_STEPS = 2  # undecided: the cap is no evidence either way
    NOT_SEPARABLE = 3
    STALLED = 4  # not converged, and further steps would change nothing
    DIVERGED = 5  # the rate is unstable, or a number overflowed
    INVALID_INPUT = 6
    NO_DIRECTION = 7  # Fisher's class means are equal


class Trace(NamedTuple):
    """One row for each step, taken after it."""

    weights: Any
    bias: Any
    criterion: Any
    errors: Any


class Cuts(NamedTuple):
    """The thresholds on wᵀx that Fisher's "grid" tried, and the training accuracy of each."""

    at: Any
    accuracy: Any


class Moments(NamedTuple):
    """What Fisher's fit saw of the K classes, for `summary`."""

    counts: Any
    priors: Any
    means: Any
    products: Any  # (K, K): (m_j − c)ᵀS_w⁺(m_k − c), about some point c
    divisor: Any  # S_w over this is the covariance
    shrinkage: Any
    singular: Any  # whether the null space of S_w had a say


class Projection(NamedTuple):
    """Fisher's view of the data, (x − centre) @ directions, and what else its fit found."""

    centre: Any
    directions: Any
    odds_scale: Any  # turns scores into log posterior odds; infinite if S_w leaves no doubt
    moments: Moments | None = None
    cuts: Cuts | None = None
    uncrossed: Any = None  # whether "gaussian" fell back on "bayes"


class FreeBias(NamedTuple):
    """The (w, w0) that a ridge would have given if it had spared the bias."""

    a: Any


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """A run so far. `solve` returns the last one."""

    a: Array  # the answer (w, w0)
    status: Array
    steps: Array
    updates: Array
    counts: Any = None  # the dual's corrections, sample by sample
    rank: Array | None = None  # of Y; for Fisher, of S_w
    condition: Array | None = None  # of the centred, scaled data: log₁₀ of it is digits lost
    trace: Trace | None = None
    targets: Any = None  # Ho-Kashyap's b, of which `a` is the fit
    # By how much rounding is magnified in `a`, where that may be more than `condition`.
    _loss: Any = dataclasses.field(default=None, repr=False)
    _carried: Any = dataclasses.field(default=None, repr=False)  # the method's own, step to step
    _prepared: Any = dataclasses.field(default=None, repr=False)  # worked out once, by `init`
    _support: Any = dataclasses.field(default=None, repr=False)  # if `a` is a kernel's (c, 0)
    # The method, row count and float type: `_carried` serves only a run that shares them.
    _origin: tuple = dataclasses.field(default=("",), repr=False, metadata={"static": True})
    _classes: int | None = dataclasses.field(default=None, repr=False, metadata={"static": True})

    @property
    def weights(self) -> Array:
        return self.a[..., :-1]

    @property
    def bias(self) -> Array:
        return self.a[..., -1]

    def _replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)


def first_of(*cases: tuple[Any, Status], otherwise: Any = Status.RUNNING) -> Array:
    """The status of the first case whose condition holds."""
    status = jnp.int32(otherwise)
    for condition, outcome in reversed(cases):
        status = jnp.where(condition, jnp.int32(outcome), status)
    return status
