"""What every method is: an immutable pytree of options, with a rule for one step."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import (
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Self,
    TypeVar,
    dataclass_transform,
    get_args,
    get_origin,
)

import jax
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from reflin import _migrations, _pickles
from reflin._core.design import Design, Samples
from reflin._core.kernel import Kernel
from reflin._core.numerics import as_array, detached
from reflin._core.state import State

Number = Any  # a Python number, or an array that may be traced
M = TypeVar("M", bound="Method")


NO_FACTOR = (
    "sparse data cannot be factorised without filling it, so {}. If it fits in memory, pass "
    "X.toarray()"
)


class Limits(NamedTuple):
    """For each thing that a method may be asked to take: why it cannot, or None if it can."""

    weights: str | None  # other than 0, for an absent row, and 1
    sparse: str | None
    no_bias: str | None
    against_the_rest: str | None  # more than two classes, unless in pairs
    joint: str | None
    update: str | None  # going on with new rows alone
    stream: str | None  # a `Summary` in place of the rows

    def require(self, **wanted: Any) -> None:
        for name, is_wanted in wanted.items():
            if is_wanted and (reason := getattr(self, name)):
                raise ValueError(reason)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method:
    """Options that are numbers are the pytree's leaves, so changing one does not recompile."""

    name: ClassVar[str]
    _sequential: ClassVar[bool] = False  # each sample waits for the one before
    _direct: ClassVar[bool] = False  # it ends in one step
    _pooled: ClassVar[bool] = False  # it fits K classes at once, not each against the rest
    _per_row: ClassVar[tuple[str, ...]] = ()  # the options that may have a number for each row
    _per_class: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, choices = getattr(self, field.name), _choices(field)
            if choices and not any(isinstance(value, type(x)) and value == x for x in choices):
                raise ValueError(f"{field.name} must be one of {choices}, not {value!r}")

    def __repr__(self) -> str:
        changed = [
            f"{field.name}={value!r}"
            for field in dataclasses.fields(self)
            if repr(value := getattr(self, field.name)) != repr(field.default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _pickles.of_method(self) or super().__reduce_ex__(protocol)

    def __setstate__(self, pickled_by_an_old_release: dict[str, Any]) -> None:
        vars(self).update(_migrations.options(self.name, pickled_by_an_old_release))

    @property
    def _limits(self) -> Limits:
        return Limits(
            weights=f"{self.name} takes sample weights of 0 and 1 only; least squares, its descent "
            "and Fisher take any",
            sparse=None,
            no_bias=None,
            against_the_rest=None,
            joint=f'multiclass="joint" is a rule of the perceptron, not of {self.name}',
            update=f"{self.name} needs all its rows at once, so it cannot be updated",
            stream=f"only LeastSquares and Fisher fit from a stream, not {self.name}",
        )

    @property
    def _variant(self) -> str:
        """The option that decides what a state of this method holds."""
        return ""

    @property
    def _ignores_extra_rows(self) -> bool:
        """Whether absent rows at the end leave the path as it is."""
        return True

    @property
    def _passes(self) -> float:
        """How often the steps may read the rows, which tells how much compiling they repay."""
        return math.inf

    @property
    def _kernel(self) -> Kernel | None:
        """If there is one, the rule runs in its feature space and not on [X 1]."""
        return None

    def _requirements(self) -> dict[str, Any]:
        """What must hold of the numbers, each under the message to give when it does not."""
        return {}

    def _refusals(self) -> dict[int, str]:
        """The message for each status with which the rule may decline to answer."""
        return {}

    def _prepare(self, Y: Samples[Design]) -> Any:
        """Work that is done once. Unless the method is pooled, all the classes share it.

        `fit` calls this outside `jit`, so that methods share the compiled pieces of that work. But
        on tiny data, a method of at most one pass is compiled whole.
        """
        return None

    def _init(self, state: State, Y: Samples[Design], prepared: Any) -> State:
        """Add what the method needs. A state that continues a run brings what still applies."""
        return state

    def _step(self, state: State, Y: Samples[Design], prepared: Any) -> State:
        raise NotImplementedError

    def _answer(self, state: State, Y: Samples[Design], prepared: Any) -> Array:
        """(w, w0), for a method whose steps do not keep it up to date."""
        return state.a

    def _criterion(self, state: State, Y: Samples[Design]) -> Array:
        raise NotImplementedError

    def _changed(self, names: tuple[str, ...], change: Callable[[str, Any], Any]) -> Self:
        """With change(name, value) for each of these options that holds many numbers."""
        many = [name for name in names if getattr(vars(self)[name], "ndim", 0)]
        changes = {name: change(name, vars(self)[name]) for name in many}
        return dataclasses.replace(self, **changes) if changes else self

    def _detached(self) -> Self:
        """With copies of the caller's arrays and lists, which may be refilled."""
        return jax.tree.map(detached, self)

    def _cast(self, dtype: DTypeLike) -> Self:
        numbers = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is field.default is None or _is_static(field, value):
                continue
            if value is None or isinstance(value, str):
                words = "".join(f' or "{word}"' for word in words_of(field))
                raise ValueError(f"{field.name} must be numeric{words}, not {value!r}")
            numbers[field.name] = as_array(value, None if field.name == "seed" else dtype)
            many = ("seed", *self._per_row, *self._per_class)
            if numbers[field.name].ndim and field.name not in many:
                raise ValueError(f"{field.name} must be one number, not {value!r}")
        return dataclasses.replace(self, **numbers)


@functools.cache
def _choices(field: dataclasses.Field) -> tuple:
    if field.type in (bool, bool | None):
        return (False, True, None)[: 2 if field.type is bool else 3]
    return get_args(field.type) if get_origin(field.type) is Literal else ()


@functools.cache
def words_of(field: dataclasses.Field) -> list[str]:
    """Those of an option's type, which is a `Literal` or a union with one."""
    kinds = [kind for kind in (field.type, *get_args(field.type)) if get_origin(kind) is Literal]
    return [word for kind in kinds for word in get_args(kind)]


def _is_static(field: dataclasses.Field, value: Any) -> bool:
    return (
        bool(_choices(field))
        or field.type is int
        or (isinstance(value, str) and value in words_of(field))
    )


@dataclass_transform(frozen_default=True, kw_only_default=True)
def method(cls: type[M]) -> type[M]:
    """Make a subclass of `Method` a frozen dataclass and a pytree."""
    cls = dataclasses.dataclass(frozen=True, kw_only=True, repr=False)(cls)
    fields = dataclasses.fields(cls)

    def flatten(self: M) -> tuple[list, tuple]:
        values = {field.name: getattr(self, field.name) for field in fields}
        static = {f.name: values.pop(f.name) for f in fields if _is_static(f, values[f.name])}
        leaves = [(jax.tree_util.GetAttrKey(name), value) for name, value in values.items()]
        return leaves, (tuple(values), tuple(static.items()))

    def unflatten(structure: tuple, leaves: Any) -> M:
        names, static = structure
        self = object.__new__(cls)  # JAX passes placeholders, which no check would accept
        vars(self).update(zip(names, leaves, strict=True), **dict(static))
        return self

    jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
    return cls


def is_nonzero(x: Number) -> bool:
    """Whether an option is known, before any tracing, to be a number other than 0."""
    known = x is not None and not isinstance(x, str | jax.core.Tracer)
    return known and bool(np.all(x))


def is_positive(x: Number) -> Any:
    return (x > 0) & (x < float("inf"))


def is_not_negative(x: Number) -> Any:
    return x is None or (x >= 0) & (x < float("inf"))
