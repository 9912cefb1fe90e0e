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


class Path(NamedTuple):
    """A perceptron's weights are unit·position.

    From a zero start the rate only scales the path. Counting in units of the rate keeps integer
    data in integers, so a rate of 0.1 cannot round a tie away.
    """

    position: Any
    unit: Any
    best: Any = None  # the position with the fewest mistakes: the pocket
    total: Any = None  # of the positions so far, for their average
    visits: Any = None


class Origin(NamedTuple):
    """What made a state, as far as that decides its layout and its meaning."""

    method: str = ""
    variant: str = ""  # a perceptron's `keep`, or Fisher's threshold
    classes: int | None = None
    joint: bool = False
    bias: bool = True


def _private(default: Any = None, *, static: bool = False) -> Any:
    return dataclasses.field(default=default, repr=False, metadata={"static": static})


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
    _loss: Any = _private()  # how much rounding is magnified in `a`, if more than `condition`
    _projection: Any = _private()  # Fisher's
    _support: Any = _private()  # if `a` is a kernel's (c, 0)
    _absent: Any = _private()  # of K classes, those that no row has had
    # To go on as if the run had never stopped. A path suits any rows, and the others only its own.
    _path: Any = _private()
    _b: Any = _private()  # Ho-Kashyap's targets for the next step
    _J: Any = _private()  # the criterion, where a rule compares with it
    _fingerprints: Any = _private()  # of the rows, and of the options
    # Worked out anew whenever a run begins or goes on.
    _working: Any = _private()  # by the rule's `_init`
    _prepared: Any = _private()  # by its `_prepare`, and kept only between calls of `step`
    _origin: Origin = _private(Origin(), static=True)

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
