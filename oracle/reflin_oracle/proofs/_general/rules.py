"""What the general proofs ask of an implementation: its own rules, run on symbols."""

from typing import Any, NamedTuple, Protocol

import z3

from .symbols import Symbols, Term, Vector


class Sample(NamedTuple):
    """An arbitrary one of the n samples. Here x is (x, 1), and a the weights before the step."""

    t: Term
    weight: Term
    square: Term  # x·x
    score: Term  # a·x
    score_at_visit: Term  # by the weights that a pass has when it gets here
    score_of_fit: Term  # by what the factorisation returns
    carried: Term  # the dual's count, or Ho-Kashyap's b


class Step(NamedTuple):
    """A step at any point of a run. Its answer is kept·a + scale·g.

    g is Σ handed_i·x_i, or for a method that factorises, the fit to the targets `handed`.
    """

    kept: Term
    scale: Term
    handed: Term
    status: dict[str, Term]  # under each name, whether it is the status
    updates: Term  # how many it adds
    first: Term  # what a new run carries: the multiple of the start, or Ho-Kashyap's b
    carried: Term  # as in `Sample`, afterwards
    resumes: Term = None  # whether the next step goes on from this one's answer
    criterion: Term = None  # Ho-Kashyap's ‖e‖²


class Discriminant(NamedTuple):
    products: list[Term]  # of w with each named vector
    bias: Term
    odds_scale: Term
    status: dict[str, Term]


class Rules(Protocol):
    """Methods and options bear the command line's names. An option may be a term."""

    def step(self, symbols: Symbols, method: str, sample: Sample, **options: Any) -> Step: ...

    def fisher(
        self, symbols: Symbols, products: list[list[Term]], counts: list[Term], **options: Any
    ) -> Discriminant:
        """`products` are uᵀS_w⁻¹v among the named vectors m₋, Δ, x, and two that are arbitrary."""

    def joint(self, symbols: Symbols, scores: list[Term], label: int) -> tuple[Term, list[Term]]:
        """a·y for a row of this class, and the multiple of the row in each class's place of y."""

    def correction(
        self, symbols: Symbols, products: list[Term], a: list[Term], c: Term, *, bias: bool
    ) -> tuple[Term, Term, Term]:
        """After adding c times the row x: the score of the row z, w0, and the square of x's row.

        `products` are x·x and x·z, and `a` is w·x, w·z and w0.
        """

    def criterion(self, symbols: Symbols, name: str, *entries: Term) -> tuple[Term, list[Term]]:
        """Its value and gradients, from an arbitrary entry of each of a, Y and perhaps b."""


def arbitrary_sample(s: Symbols, *, weighted: bool = False) -> tuple[Sample, Vector]:
    """A sample of either class, perhaps absent, and its y. `a` and `p` are the weights.

    Its row may be any vector, as those of a kernel and of the joint rule are.
    """
    a, p, fit, x = s.vectors("a p fit x_i")
    t = z3.If(s.flag("positive_i"), z3.RealVal(1), -1)
    weight = z3.If(s.flag("present_i"), s.positive("weight_i") if weighted else z3.RealVal(1), 0)
    s.in_examples["present_i"] = s.flag("present_i")  # an absent sample meets any premise
    return Sample(t, weight, x @ x, a @ x, p @ x, fit @ x, s.number("carried_i")), x * t


def if_present(s: Symbols, fact: Term) -> Term:
    return z3.Implies(s.flag("present_i"), fact)


def one_if(condition: Term) -> Term:
    return z3.If(condition, z3.RealVal(1), 0)


def ends(step: Step, **cases: Term) -> Term:
    """That the status is the first of these whose condition holds, and otherwise running."""
    formula = step.status["running"]
    for name, condition in reversed(cases.items()):
        formula = z3.If(condition, step.status[name], formula)
    return formula
