"""A statement for all data, the questions that it puts to Z3, and the verdict."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import z3

from .symbols import Symbols, Term

# Z3's own count of its work, so that a busy machine gives the same verdict. The order of the
# variables can make an easy question hard, so each attempt after the first shuffles them.
WORK_LIMITS = (500_000,) * 6 + (3_000_000,) * 2
LAST_RESORT_MILLISECONDS = 20_000  # for the arithmetic that the count leaves out


class Obligation(NamedTuple):
    name: str
    expected: str  # "unsat" or "sat"
    otherwise: str  # what the other answer means
    script: str  # SMT-LIB


class Lemma(NamedTuple):
    """Each premise and conclusion is a formula, under the words that a reader sees."""

    symbols: Symbols
    text: str
    premises: dict[str, Term]
    conclusions: dict[str, Term]

    def obligations(self) -> Iterator[Obligation]:
        """The proof; an example of the premises; and without each of them, a counterexample."""
        premises, denial = list(self.premises.values()), z3.Not(z3.And(*self.conclusions.values()))
        defining, general, line = self.symbols.axioms(z3.And(*premises, denial))

        def ask(name: str, expected: str, otherwise: str, *formulas: Term) -> Obligation:
            solver = z3.Solver()
            solver.add(*defining, *formulas)
            head = f"; {self.text}\n; Any other answer: {otherwise}\n(set-logic QF_NRA)\n"
            script = f"{head}(set-info :status {expected})\n{solver.sexpr()}(check-sat)\n"
            return Obligation(name, expected, otherwise, script)

        yield ask("proof", "unsat", "the conclusion does not follow", *general, *premises, denial)
        yield ask("example", "sat", "the premises cannot be met", *line, *premises)
        for k, words in enumerate(self.premises):
            others = premises[:k] + premises[k + 1 :]
            otherwise = f"there is no counterexample without '{words}'"
            yield ask(f"without-{k + 1}", "sat", otherwise, *line, *others, denial)


def objection(obligation: Obligation) -> str | None:
    answer = decide(obligation.script)
    if answer == "unknown":
        return f"Z3 could not decide the obligation '{obligation.name}'"
    return None if answer == obligation.expected else obligation.otherwise


@functools.lru_cache(maxsize=1024)
def decide(script: str) -> str:
    """In a context of its own, so that the answer depends on nothing but the text."""
    for seed, work in enumerate(WORK_LIMITS):
        context = z3.Context()
        tactic = z3.With(z3.Tactic("qfnra-nlsat", context), shuffle_vars=seed > 0, seed=seed)
        solver = tactic.solver()
        solver.set(rlimit=work, timeout=LAST_RESORT_MILLISECONDS)
        solver.from_string(script)
        if (answer := solver.check()) != z3.unknown:
            break
    return str(answer)
