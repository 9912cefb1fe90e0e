"""Settling a block on a GPU, where a loop of unknown length waits for the host at every turn.

A kernel holds such a loop on the device. It is tried before it is trusted; the plain path is a
loop of fixed length, which does not wait either.
"""

import functools
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from reflin._core.numerics import precision, x64
from reflin._core.rule import Rule, rule_of
from reflin._designs.sweeps import blockwise
from reflin._designs.sweeps.blockwise import Block
from reflin._runtime.compile import device_of

UNROLLED_ROWS = 16  # XLA fuses their visits, and so launches less


def settle(rule: Rule, block: Block) -> Array:
    """The ρ of each row."""
    return (in_one_kernel if _is_trusted(rule, block) else in_turn)(rule, block)


def in_turn(rule: Rule, block: Block) -> Array:
    def visit(carry: tuple[Array, Array], row: tuple) -> tuple[tuple[Array, Array], Array]:
        (scores, made), (i, t, weight, products, *own) = carry, row
        rho = rule.amount(t * scores[i], weight, made, own)
        return (jnp.where(rho != 0, scores + rho * t * products, scores), made + (rho != 0)), rho

    rows = jnp.arange(len(block.t)), block.t, block.weight, block.products, *rule.columns
    return lax.scan(visit, (block.scores, block.made), rows, unroll=UNROLLED_ROWS)[1]


def in_one_kernel(rule: Rule, block: Block) -> Array:
    """Under `vmap` it is still one kernel, with a program for each class. A CPU interprets it."""
    from jax.experimental import pallas
    from jax.experimental.pallas import triton

    n = len(block.t)
    size = pallas.next_power_of_2(n)
    leaves, structure = jax.tree.flatten(rule.rho)
    # A rule brings all its method's options, but ρ reads only single numbers.
    numbers = {k: jnp.reshape(x, 1) for k, x in enumerate(leaves) if _is_number(x)}

    def padded(x: Array) -> Array:
        return jnp.pad(x, (0, size - n)) if x.ndim else x[None]

    def kernel(numbers: dict, columns: tuple, block: Block, out: Any) -> None:
        options = [numbers[k][0] if k in numbers else None for k in range(len(leaves))]
        own = Rule(jax.tree.unflatten(structure, options), columns=tuple(x[...] for x in columns))
        scores, t, weight = (x[...] for x in block[:3])
        out[...] = blockwise.settle(own, Block(scores, t, weight, block.made[0], block.products))

    call = functools.partial(
        pallas.pallas_call,
        kernel,
        jax.ShapeDtypeStruct((size,), block.scores.dtype),
        compiler_params=triton.CompilerParams(),
        name="settle",
    )
    arrays = jax.tree.map(padded, (rule.columns, block))
    return lax.platform_dependent(numbers, *arrays, cuda=call(), default=call(interpret=True))[:n]


@functools.cache
def has_kernel(device: Any) -> bool:
    """Whether this JAX can make one for this card. JAX 0.12 cannot, and 0.11 knows only some."""
    row = np.ones(16, np.float32)
    block = Block(row, row, row, np.int32(0), np.outer(row, row))  # type: ignore[arg-type]
    try:
        with jax.default_device(device):
            jax.jit(in_one_kernel).lower(rule_of(lambda a, y: a + (a @ y) * y), block)
    except Exception:  # a compiler may raise anything
        return False
    return True


def _is_number(x: Any) -> bool:
    return jnp.ndim(x) == 0 and not jnp.issubdtype(jax.typeof(x).dtype, jax.dtypes.prng_key)


faults: dict[tuple, str | None] = {}  # of each kernel that this process has tried, on each device
_lock = threading.Lock()


def _is_trusted(rule: Rule, block: Block) -> bool:
    """Each rule, type and size makes its own kernel, and so has its own trial."""
    rule = rule._replace(rho=jax.tree.map(lambda x: x if _is_number(x) else None, rule.rho))
    leaves, structure = jax.tree.flatten((rule, block))
    types = tuple((jnp.shape(x), jax.typeof(x).dtype) for x in leaves)
    key = device_of(), structure, types
    with _lock:
        if key not in faults:
            with ThreadPoolExecutor(1) as untraced:  # this thread is inside `jit`
                faults[key] = untraced.submit(_fault, *key).result()
            if faults[key]:
                message = f"reflin's kernel {faults[key]}. The plain, slower path is used instead"
                warnings.warn(message, RuntimeWarning, stacklevel=1)
        return not faults[key]


def _fault(device: Any, structure: Any, types: tuple) -> str | None:
    """What goes wrong with the kernel on a small input, for one class or for two."""
    rule, like = structure.unflatten(
        [np.full(shape, kind.kind != "b", kind) for shape, kind in types]
    )
    (n,), dtype, random = like.t.shape, like.t.dtype, np.random.default_rng(0)
    rule = rule._replace(columns=tuple(x / (1 + random.random(n, x.dtype)) for x in rule.columns))
    x = random.integers(-2, 3, (n, 4)) / 8
    t, scores = random.choice([-1, 1], (2, n)), random.normal(size=(2, n))
    t[:, 0] = scores[:, 0] = 1  # a tie, since every option is 1
    t, scores, weight, products = (
        values.astype(dtype) for values in (t, scores, np.arange(n) % 7 != 5, x @ x.T)
    )

    def run(way: Any, rule: Rule, scores: Array, t: Array, weight: Array, products: Array) -> Array:
        def one(scores: Array, t: Array) -> Array:
            return way(rule, Block(scores, t, weight, like.made - 1, products))

        return jnp.vstack([one(scores[0], t[0]), jax.vmap(one)(scores, t)])

    with x64(like.made.itemsize == 8), jax.default_device(device):
        compare = functools.partial(jax.jit(run, static_argnums=0), rule=rule, scores=scores, t=t)
        expected = np.asarray(compare(in_turn, weight=weight, products=products))
        try:
            got = np.asarray(compare(in_one_kernel, weight=weight, products=products))
        except Exception as error:  # a compiler may raise anything
            cause = str(error).partition("\n")[0][:200]
            return f"does not run on {device.device_kind} with JAX {jax.__version__} ({cause})"
        close = np.allclose(got, expected, rtol=0, atol=1024 * precision(dtype).epsilon)
    return None if close else f"gives wrong answers on {device.device_kind}"
