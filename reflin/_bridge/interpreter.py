"""Runs JAX code on Z3's terms: it traces the code, and reads each primitive over the reals.

The numbers of samples and of coordinates stay symbolic in the trace. Along such an axis an array
holds one arbitrary entry, and whatever would tell the entries apart is refused.
"""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import jax
import jax.export
import numpy as np
import z3
from jax.extend.core import Literal

from reflin._core.numerics import x64
from reflin_oracle.proofs._general.symbols import COORDINATE, SAMPLE, Symbols, Term

INDICES = {"n": SAMPLE, "d": COORDINATE}
SIZES = dict(zip(INDICES, jax.export.symbolic_shape("n, d"), strict=True))

REARRANGING = ("slice", "reshape", "stack", "unstack", "concatenate")
ENTRYWISE: dict[str, Callable[..., Term]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "add_any": operator.add,
    "abs": z3.Abs,
    "max": lambda x, y: z3.If(x > y, x, y),
    "min": lambda x, y: z3.If(x < y, x, y),
    "square": lambda x: x * x,
    "and": z3.And,
    "or": z3.Or,
    "not": z3.Not,
    "is_finite": lambda x: z3.BoolVal(z3.is_expr(x)),
    "stop_gradient": lambda x: x,
}


@dataclasses.dataclass(frozen=True)
class Array:
    """Terms in nested lists; or with `axes`, such as "nd", the term of an arbitrary entry."""

    terms: Any
    axes: str = ""


def evaluate(symbols: Symbols, function: Callable[..., Any], *arguments: Any) -> Any:
    """function(*arguments), whose leaves are terms, numbers or `Array`s."""
    leaves, structure = jax.tree.flatten(arguments)
    arrays = [leaf if isinstance(leaf, Array) else Array(leaf) for leaf in leaves]
    shapes = [tuple(SIZES[axis] for axis in x.axes) or np.shape(x.terms) for x in arrays]
    with x64():
        blanks = jax.tree.unflatten(structure, [jax.ShapeDtypeStruct(x, float) for x in shapes])
        traced, result = jax.make_jaxpr(function, return_shape=True)(*blanks)
    values = [_terms(x.terms).reshape(_held(s)) for x, s in zip(arrays, shapes, strict=True)]
    outputs = _run(symbols, traced, values)
    return jax.tree.unflatten(jax.tree.structure(result), [_each(z3.simplify, x) for x in outputs])


def _run(symbols: Symbols, closed: Any, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
    jaxpr = closed.jaxpr
    known = dict(zip(jaxpr.constvars, map(_terms, closed.consts), strict=True))
    known.update(zip(jaxpr.invars, arguments, strict=True))

    def read(variable: Any) -> np.ndarray:
        return _terms(variable.val) if isinstance(variable, Literal) else known[variable]

    for equation in jaxpr.eqns:
        inputs = list(map(read, equation.invars))
        if equation.primitive.name == "jit":
            outputs = _run(symbols, equation.params["jaxpr"], inputs)
        else:
            found = _primitive(symbols, equation, inputs)
            parts = found if equation.primitive.multiple_results else [found]
            shape = _held(equation.outvars[0].aval.shape)
            outputs = [np.broadcast_to(np.asarray(x, object), shape) for x in parts]
        known.update(zip(equation.outvars, outputs, strict=True))
    return list(map(read, jaxpr.outvars))


def _primitive(symbols: Symbols, equation: Any, inputs: list[np.ndarray]) -> Any:
    name, params, result = equation.primitive.name, equation.params, equation.outvars[0].aval
    shapes = [variable.aval.shape for variable in equation.invars]
    fixed = all(isinstance(size, int) for shape in [*shapes, result.shape] for size in shape)
    real = result.dtype.kind == "f"
    if name in ENTRYWISE:
        return _each(ENTRYWISE[name], *inputs)
    if name in ("transpose", "squeeze") or (fixed and name in REARRANGING):
        return _rearranged(equation, inputs)
    match name, inputs:
        case "div", _ if real:
            return _each(operator.truediv, *inputs)
        case "device_put", _:
            return inputs
        case "log", _:
            return _each(symbols.ln, *inputs)
        case "integer_pow", _ if params["y"] > 0:
            return _each(lambda x: math.prod([x] * params["y"]), *inputs)
        case "select_n", [_, _, _] if equation.invars[0].aval.dtype == bool:
            return _each(_select, *inputs)
        case "convert_element_type", [x] if result.dtype == bool:
            return _each(lambda term: term if z3.is_bool(term) else term != 0, x)
        case "convert_element_type", [x] if real or equation.invars[0].aval.dtype.kind != "f":
            return _each(lambda t: z3.If(t, z3.RealVal(1), 0) if z3.is_bool(t) else t, x)
        case "broadcast_in_dim", [x]:
            sizes = dict(zip(params["broadcast_dimensions"], x.shape, strict=True))
            return x.reshape([sizes.get(axis, 1) for axis in range(result.ndim)])
        case "reduce_sum" | "reduce_or" | "reduce_and", [x]:
            return _reduce(symbols, name, x, shapes[0], params["axes"])
        case "reduce_max" | "argmax", [x] if fixed and x.ndim == 1:
            return _first_largest(x)[name == "argmax"]
        case "dot_general", [x, y] if params["dimension_numbers"][1] == ((), ()):
            if not params["dimension_numbers"][0][0]:
                return np.multiply.outer(x, y)
            (i,), (j,) = params["dimension_numbers"][0]
            x, y = np.moveaxis(x, i, 0), np.moveaxis(y, j, 0)
            x, y = x[(...,) + (None,) * (y.ndim - 1)], y[(slice(None),) + (None,) * (x.ndim - 1)]
            return _reduce(symbols, "reduce_sum", x * y, [shapes[0][i]], [0])
        case "iota", [] if fixed:
            return _terms(np.indices(result.shape)[params["dimension"]])
        case "dynamic_slice", [x, *starts] if fixed:
            return _rearranged(equation, [x], *map(_whole, starts))
        case "scatter-add", [x, index, update] if fixed and x.ndim == 1 and update.ndim == 0:
            x = x.copy()
            x[_whole(index)] += update.item()
            return x
    raise NotImplementedError(f"JAX's {name} on shapes {shapes} cannot be run on symbols")


def _rearranged(equation: Any, inputs: list[np.ndarray], *starts: int) -> Any:
    """For a primitive that only moves entries, JAX itself says where each goes."""
    terms, count = np.concatenate([x.ravel() for x in inputs]), itertools.count()
    places = [np.fromiter(count, np.int32, x.size).reshape(x.shape) for x in inputs]
    return terms[np.array(equation.primitive.bind(*places, *starts, **equation.params))]


def _reduce(symbols: Symbols, name: str, x: np.ndarray, shape: Any, axes: Any) -> np.ndarray:
    pair, over_all = {
        "reduce_sum": (operator.add, symbols.sum),
        "reduce_or": (z3.Or, symbols.any),
        "reduce_and": (z3.And, symbols.all),
    }[name]
    for axis in sorted(axes, reverse=True):
        x = np.asarray(np.frompyfunc(pair, 2, 1).reduce(x, axis), object)
        if not isinstance(shape[axis], int):
            x = np.asarray(_each(functools.partial(over_all, index=INDICES[str(shape[axis])]), x))
    return x


def _first_largest(x: np.ndarray) -> tuple[Term, Term]:
    """And its place. An entry of −∞ takes no part."""
    (place, best), *rest = [(z3.RealVal(k), v) for k, v in enumerate(x) if z3.is_expr(v) or v > 0]
    for k, value in rest:
        place, best = z3.If(value > best, k, place), z3.If(value > best, value, best)
    return best, place


def _select(condition: Term, if_false: Term, if_true: Term) -> Term:
    """A branch that cannot be taken may hold what is no real number."""
    condition = z3.simplify(condition)
    if z3.is_true(condition) or z3.is_false(condition):
        return if_true if z3.is_true(condition) else if_false
    return z3.If(condition, if_true, if_false)


def _held(shape: Sequence[Any]) -> tuple[int, ...]:
    """The shape in which an array is held."""
    symbolic = [str(size) for size in shape if not isinstance(size, int)]
    if len(set(symbolic) & INDICES.keys()) < len(symbolic):
        raise NotImplementedError(f"one arbitrary entry cannot stand for the shape {shape}")
    return tuple(size if isinstance(size, int) else 1 for size in shape)


def _whole(index: np.ndarray) -> int:
    return z3.simplify(index.item()).as_fraction().numerator


def _terms(values: Any) -> np.ndarray:
    def term(x: Any) -> Term:
        if z3.is_expr(x) or not math.isfinite(x):
            return x
        return z3.BoolVal(x) if isinstance(x, bool) else z3.RealVal(Fraction(x))

    with np.errstate(invalid="ignore"):
        return np.asarray(_each(term, np.asarray(values).astype(object)), object)


def _each(function: Callable[..., Term], *arrays: np.ndarray) -> Any:
    with np.errstate(all="ignore"):  # Z3's own floats may leave a flag up
        return np.frompyfunc(function, len(arrays), 1)(*arrays)
