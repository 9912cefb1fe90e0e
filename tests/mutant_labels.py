"""Mutants that change no result, status or warning other than by rounding. Model-labelled.

Those of the first 150 with seed 10 were picked by reading, before `reflin prove` saw that sample.
Any other mutant is taken to change a result, if only a warning on rare input.
"""

# For each reason, words of the mutants' names.
EQUIVALENT = {
    "it sets the size of a block or of the padding": [
        "if (n * d < SMALL_ENTRIES) else n",
        "rows = (1025) if len(origins)",
        "(max(rows, self.block_size()) if self.tuning.cpu else rows)",
        "block_entries=2**(17)",
        "SUPPORT_ROWS = (513), 256",
    ],
    "it chooses between two ways to the same answer": [
        "one_kernel(_weighted_sum, (2))",
        "dense.py: self, Y: Samples, ridge: Array | None, with_bias: Any = True, reused: bool = (T",
        "ACCELERATOR = Tuning(cpu=(True)",
        "MAX_KERNEL_PIXELS = (1025)",
        "(rows * d * d < small_work)",
        "MAX_GRAM_ROWS = (2049)",
    ],
    "the quick route doubts other columns, and still gives way if it is inaccurate": [
        "(epsilon(S) ** 0.75 / jnp.eye(len(S)",
        "jnp.argsort((norms) * scale)",
    ],
    "it concerns only rows of weight 0": ["own > 0, own, (2))", "((weight >= 0)) & (groups > 0)"],
    "it concerns only visits past the last row, which are cut off": ["weight[:, rows], (1))"],
    "it divides 0": ["jnp.where(size > 0, size, (2)), parts.shape"],
    "it is replaced before it is read": ["_J=(jnp.ones_like)", "where(spread, scatters, (2))"],
    "it adds a constant to what is only differentiated": ["(jnp.ones_like)(old.B)"],
    "JAX clamps the index": ["class_weights[(2)] + gains", "like(W[(2)])", "(order, k, 1)[(1)]"],
    "group 0 stays 0 either way": ["(weight > 0) & ((groups >= 0))"],
    "t is 1 or -1": ["(rho / Y.t[i])"],
    "a kernel's design is square": ["kernel.py: return jnp.zeros(self.shape[(1)] + 1"],
    "both have two entries": ["self.skipped, strict=(False)"],
}


def is_equivalent(name):
    return any(words in name for group in EQUIVALENT.values() for words in group)
