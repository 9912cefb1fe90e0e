"""What every method is: an immutable pytree of options, with a rule for one step."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self, TypeVar, dataclass_transform, get_args, get_origin

import jax
from jax import Array
from jax.typing import DTypeLike

from reflin._core.design import Samples
from reflin._core.kernel import Kernel
from reflin._core.numerics import as_array
from reflin._core.state import State

Number = Any  # a Python number, or an array that may be traced
M = TypeVar("M", bound="Method")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method:
    """Options that are numbers are the pytree's leaves, so changing one does not recompile."""

    name: ClassVar[str]
    _takes_weights: ClassVar[bool] = False  # otherwise a row is only present (1) or absent (0)
    _sequential: ClassVar[bool] = False  # each sample waits for the one before
    _direct: ClassVar[bool] = False  # it ends in one step
    _rereads: ClassVar[bool] = True  # its steps go over the rows again, to iterate or to refine
    _joint: ClassVar[bool] = False  # it fits K classes at once, not each against the rest
    _per_row: ClassVar[tuple[str, ...]] = ()  # the options that may have a number for each row
    _per_class: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, choices = getattr(self, field.name), _choices(field)
            if choices and not (isinstance(value, type(choices[0])) and value in choices):
                raise ValueError(f"{field.name} must be one of {choices}, not {value!r}")

    def __repr__(self) -> str:
        changed = [
            f"{field.name}={value!r}"
            for field in dataclasses.fields(self)
            if repr(value := getattr(self, field.name)) != repr(field.default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    @property
    def _ignores_extra_rows(self) -> bool:
        """Whether absent rows at the end change neither the path nor the shape of the result."""
        return True

    @property
    def _kernel(self) -> Kernel | None:
        """If there is one, the rule runs in its feature space and not on [X 1]."""
        return None

    @property
    def _online(self) -> bool:
        """Whether a run can go on with new rows alone."""
        return False

    @property
    def _needs_rows(self) -> str | None:
        """Why a `Summary` of the rows would not do, or None if it would."""
        return f"only LeastSquares and Fisher fit from a stream, not {self.name}"

    def _requirements(self) -> dict[str, Any]:
        """What must hold of the numbers, each under the message to give when it does not."""
        return {}

    def _refusals(self) -> dict[int, str]:
        """The message for each status with which the rule may decline to answer."""
        return {}

    def _cautions(self, state: State | None = None) -> dict[str, Any]:
        """Warnings about the options, or about a finished run, and whether each applies."""
        return {}

    def _prepare(self, Y: Samples) -> Any:
        """Work that is done once. Unless the method is joint, all the classes share it.

        `fit` calls this outside `jit`, so that methods share the compiled pieces of that work.
        """
        return None

    def _init(self, state: State, Y: Samples, prepared: Any) -> State:
        """Add what the method carries. `state` brings that along if it continues a run."""
        return state

    def _step(self, state: State, Y: Samples, prepared: Any) -> State:
        raise NotImplementedError

    def _answer(self, state: State, Y: Samples, prepared: Any) -> Array:
        """(w, w0), for a method whose steps do not keep it up to date."""
        return state.a

    def _criterion(self, state: State, Y: Samples) -> Array:
        raise NotImplementedError

    def _changed(self, names: tuple[str, ...], change: Callable[[str, Any], Any]) -> Self:
        """With change(name, value) for each of these options that holds many numbers."""
        many = [name for name in names if getattr(vars(self)[name], "ndim", 0)]
        return dataclasses.replace(self, **{name: change(name, vars(self)[name]) for name in many})

    def _cast(self, dtype: DTypeLike) -> Self:
        numbers = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is field.default is None or _is_static(field, value):
                continue
            if value is None or isinstance(value, str):
                words = "".join(f' or "{word}"' for word in _words(field))
                raise ValueError(f"{field.name} must be numeric{words}, not {value!r}")
            numbers[field.name] = as_array(value, None if field.name == "seed" else dtype)
            many = ("seed", *self._per_row, *self._per_class)
            if numbers[field.name].ndim and field.name not in many:
                raise ValueError(f"{field.name} must be one number, not {value!r}")
        return dataclasses.replace(self, **numbers)


def _choices(field: dataclasses.Field) -> tuple:
    if field.type is bool:
        return (False, True)
    return get_args(field.type) if get_origin(field.type) is Literal else ()


def _words(field: dataclasses.Field) -> list[str]:
    """What an option of the type `Number | Literal[...]` takes in place of a number."""
    return [word for kind in get_args(field.type) for word in get_args(kind)]


def _is_static(field: dataclasses.Field, value: Any) -> bool:
    return (
        bool(_choices(field))
        or field.type is int
        or (isinstance(value, str) and (field.name == "targets" or value in _words(field)))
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


def is_positive(x: Number) -> Any:
    return (x > 0) & (x < float("inf"))


def is_not_negative(x: Number) -> Any:
    return x is None or (x >= 0) & (x < float("inf"))
