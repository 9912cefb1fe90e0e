"""Mutants that change no result, status or refusal other than by rounding. Model-labelled.

Those of the first 140 with seed 8 were picked by reading, before `reflin prove` saw that sample.
Any other mutant is taken to change a result, if only a warning on rare input.
"""

# For each reason, words of the mutants' names.
EQUIVALENT = {
    "only the speed changes": [
        "isinstance(Z.X, Dense) and (platform() != 'cpu')",
        "(jnp.mean)(pivots < DOUBTFUL_PIVOT)",
        "(d < MAX_UNESTIMATED_COLUMNS)",
        "(2.0**-52 / (256))",
        "rows = (1025) if len(origins)",
        "spare = max((1025),",
        "BLOCK_ROWS, SUPPORT_ROWS = (513)",
        "A.weight, rows=(1025))",
    ],
    "it differs only if a rounded number equals its allowance": [
        "((error >= noise * fourth))",
        "jnp.all((e < noise))",
    ],
    "× 1 and / 1 are the same": ["((amounts != 0) / 1)", "Path((state.a * unit), unit"],
    "a kernel's design is square": ["size = self.shape[(1)], self.X", "zeros(self.shape[(1)] + 1"],
    "JAX clamps the index": ["in_place.rows(X.X, (1), n)"],
    "only the shape is read": ["jnp.zeros_like(origins[(1)])"],
    "nothing assigns to it": ["@dataclasses.dataclass(frozen=(False))"],
    "the value is not used": [
        "made + jnp.sum((rho == 0), axis=1)",
        "jnp.where(spread, scatters, (2))",
        "ridge: Any, with_bias: Any = True, reused: bool = (True)",
    ],
}


def is_equivalent(name):
    return any(words in name for group in EQUIVALENT.values() for words in group)
