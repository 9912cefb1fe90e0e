"""Mutants that change no result, status or refusal other than by rounding. Model-labelled.

Those of the first 140 with seed 9 were picked by reading, before `reflin prove` saw that sample.
Any other mutant is taken to change a result, if only a warning on rare input.
"""

# For each reason, words of the mutants' names.
EQUIVALENT = {
    "only the speed changes": [
        "return max((33), 2 ** (n - 1)",
        "MANY_DOUBTFUL = 8, (49)",
        "panel_columns: int = (201)",
        "if len(origins) > (3) or",
        "Y.t.dtype), (3), Y.unweighted)",
        "(rows * d * d < small_work)",
        "if (rows < d) or",
        "(rows / d) * d <= small_work",
    ],
    "the quick route doubts other columns, and still gives way if it is inaccurate": [
        "jnp.where((norms >= 0), pivots, 2)",
        "jnp.where(norms > (1), pivots, 2)",
        "(jnp.where(norms > 0, 2, pivots))",
        "jnp.argsort((-norms / scale))",
    ],
    "a condition of 2 is far below the limit": ["jnp.where(varies, norms[sure], (2))"],
    "the sum is 0 but for rounding, or multiplies 0": ["level - (c.mean)()) * mean"],
    "it is only compared with 0": ["(jnp.mean)(unfinished[0] & present)"],
    "every place is after either": ["next_after(jnp.int32(-(2))"],
    "JAX clamps the index": ["self._cut(Y, W[(2)]"],
    "nothing assigns to it": ["@dataclasses.dataclass(frozen=(False))"],
    "it divides 0": ["jnp.where(z.any(), dot(z, z), (2))"],
    "the value is not used": [
        "def _rule(self, updates: Any = (1))",
        "jnp.where(diagonal > 0, diagonal, (2))",
        "held, (made - jnp.sum(rho != 0, axis=1))",
    ],
}


def is_equivalent(name):
    return any(words in name for group in EQUIVALENT.values() for words in group)
