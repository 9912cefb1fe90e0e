"""A statement for all data, the questions that it puts to Z3, and the verdict."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import z3

from .._claims import Claim

Term = Any  # a Z3 expression

# Z3's own count of its work, so that a busy machine gives the same verdict. The order of the
# variables can make an easy question hard, so each attempt after the first shuffles them.
WORK_LIMITS = (500_000,) * 6 + (3_000_000,) * 2
LAST_RESORT_MILLISECONDS = 20_000  # for the arithmetic that the count leaves out


class Lemma(NamedTuple):
    """Each premise and conclusion is a formula, under the words that a reader sees."""

    axioms: Any  # `Symbols.axioms`
    text: str
    premises: dict[str, Term]
    conclusions: dict[str, Term]

    def claim(self, stem: Path | None = None) -> Claim:
        """Asks for the proof; an example of the premises; and without each, a counterexample.

        With a `stem`, each question is also written to a file, as SMT-LIB.
        """
        premises, denial = list(self.premises.values()), z3.Not(z3.And(*self.conclusions.values()))
        defining, general, line = self.axioms(z3.And(*premises, denial))

        def objection(name: str, expected: str, otherwise: str, *formulas: Term) -> str | None:
            solver = z3.Solver()
            solver.add(*defining, *formulas)
            head = f"; {self.text}\n; Any other answer: {otherwise}\n(set-logic QF_NRA)\n"
            script = f"{head}(set-info :status {expected})\n{solver.sexpr()}(check-sat)\n"
            if stem:
                Path(f"{stem}-{name}.smt2").write_text(script, "utf-8")
            undecided = f"Z3 could not decide the obligation '{name}'"
            return {expected: None, "unknown": undecided}.get(decide(script), otherwise)

        faults = [
            objection(
                "proof", "unsat", "the conclusion does not follow", *general, *premises, denial
            ),
            objection("example", "sat", "the premises cannot be met", *line, *premises),
        ]
        for k, words in enumerate(self.premises):
            others = premises[:k] + premises[k + 1 :]
            otherwise = f"there is no counterexample without '{words}'"
            faults.append(objection(f"without-{k + 1}", "sat", otherwise, *line, *others, denial))
        fault = next(filter(None, faults), None)
        return Claim(
            "general", self.text, not fault, (*self.premises,), (*self.conclusions,), fault
        )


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
