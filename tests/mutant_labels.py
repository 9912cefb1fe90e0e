"""Mutants that change no result by more than rounding, for any input. Model-labelled.

Those of the first 110 with seed 2, and of the first 84 with seed 3, were picked by reading, before
`reflin prove` saw any of them.
Any other mutant is taken to change a result, if only a warning on rare input.
"""

# For each reason, words of the mutants' names.
EQUIVALENT = {
    "only the speed changes": [
        "SMALL_WORK = (3)**24",
        "self.shape[1] ** (3) <= self.tuning.small_work",
        "(rows * d * d < small_work)",
        "(int(doubtful) < FEW_DOUBTFUL)",
        "(n > tuning.kernel_rows or n * d >= tuning.kernel_entries)",
        "if (n / d) <= SMALL_ENTRIES else n",
        "if (n <= d):  # ZZᵀ",
        "side=-(2)",
        "ridge=None, reused=(False)",
        "(tuned or isinstance(Z.X, Dense) or platform() == 'cpu')",
        "isinstance(Z.X, Dense) and (platform() != 'cpu')",
        "block_of(max(8 * d, (1025)))",
        "SMALL_ENTRIES = 2**(16)",
        "SMALL_ENTRIES = (3)**15",
        "((trusted and _must_serve(self, trusted)))",
        "kernel_entries: int = 2**(22)",
        "return (n <= d) and d**3",
        "spare = max((1025),",
        "(len(X) // 8 - 1)",
        "block_entries=2**(25)",
        "(n / d) * d > CPU.small_work",
        "jnp.sum(H ** 2) < epsilon(Z)",
    ],
    "t is ±1": ["block.combine((rho / t))", "(counts / Y.t)", "jnp.where((Y.t >= 0), positives"],
    "× 1 and / 1 are the same": ["((amounts != 0) / 1)", "Path((state.a * unit), unit"],
    "to count in units of 2 is exact": ["(Y.X.epsilon > 0), self.rate, (2))"],
    "JAX clamps the index": ["from_first[(2)]", "- w0[(2)]", "self._cut(Y, W[(2)]"],
    "only the type is read": ["jnp.ones_like(ratios[(1)])", "jnp.full_like(origins[(1)], 255)"],
    "nothing assigns to it": ["@dataclasses.dataclass(frozen=(False))"],
    "only the derivative is used": ["(moved_A.scores(w + step) - mean_score)"],
    "the value is not used": [
        "(Y.t > 0), (1)) ** 2",
        "_J=(jnp.ones_like)(self.rate))",
        "jnp.where((divisor >= 0), divisor",
        "((distance >= noise * size))",
        "diagonal, (2)), 0)",
        "jnp.abs(v).max(), (2))",
        "(jnp.ones_like)(inverse.condition)",
    ],
    "where there is a null part, some lead is positive and finite": [
        "(least < jnp.inf), least, (2))",
        "((least >= 0)) & (least < jnp.inf)",
        "((least > 0) | (least < jnp.inf))",
    ],
}


def is_equivalent(name):
    return any(words in name for group in EQUIVALENT.values() for words in group)
