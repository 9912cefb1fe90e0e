"""`reflin prove`: run the oracle's theorems against reflin's JAX code."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reflin._cli import EXIT_WRONG, _options, _output, _runtime
from reflin._cli._help import Command

if TYPE_CHECKING:
    from reflin_oracle.proofs._claims import Claim

LEGEND = (
    "general: proved by Z3 for all real data, of any size, from reflin's rules run on symbols.",
    "  Z3 also found an example of the premises, and a counterexample without each one.",
    "exact: certified in exact arithmetic, for the data named.",
    "rounded: the same, allowing reflin's float64 a relative 1e-10.",
    "sampled: seeded random data, within bounds that hold with probability 99.9% or more.",
    "counterexample: a premise is broken, and the same check fails as it should.",
    "Y has the rows y = t (x, 1) for the classes t = +1 and -1, and a = (w, w0).",
    "Trusted, not proved: Z3; induction on the steps and samples; the axioms of an inner product;",
    "  what the factorisation returns; and real numbers in place of floats. See docs/proofs.md.",
)
NOT_COVERED = (
    "the code for GPUs and TPUs (see reflin selftest), sharded rows, float32, cross-validation "
    "and the reading of files."
)


@click.command(
    "prove",
    cls=Command,
    short_help="Prove the theorems about reflin's own code.",
    epilog="reflin prove\nreflin prove convergence --smt obligations",
)
@click.argument("names", metavar="[THEOREM]...", nargs=-1)
@click.option(
    "--smt",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the obligations of the general proofs there, as SMT-LIB.",
)
@_options.json_option
def command(names: tuple[str, ...], smt: Path | None, as_json: bool) -> None:
    """Prove the theorems behind the methods, about reflin's own code.

    Without a THEOREM, all are checked. Exits with 1 if any claim fails.
    """
    from reflin._bridge import formal, on_data
    from reflin_oracle.proofs._theorems import THEOREMS

    known = [theorem.name for theorem in THEOREMS]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"no theorem is named {unknown[0]!r}; choose from {', '.join(known)}")
    if smt:
        smt.mkdir(parents=True, exist_ok=True)
    results = []
    for theorem in THEOREMS:
        if names and theorem.name not in names:
            continue
        with _runtime.compile_cache():
            claims = [
                *theorem.in_general(formal, smt),
                *theorem.on_data(on_data.fit, on_data.criterion),
            ]
        results.append(
            {
                "name": theorem.name,
                "statement": theorem.statement,
                "notation": theorem.notation,
                "holds": all(claim.holds for claim in claims),
                "claims": [claim._asdict() for claim in claims],
            }
        )
        if not as_json:
            _output.say(f"{theorem.name}: {theorem.statement}")
            for line in textwrap.wrap(theorem.notation, 94):
                _output.say(f"  {line}")
            for claim in claims:
                _show(claim)
            _output.say()
    failed = [str(result["name"]) for result in results if not result["holds"]]
    skipped = "the other theorems, " * (len(results) < len(known))
    if as_json:
        _output.print_json({"holds": not failed, "not_covered": NOT_COVERED, "theorems": results})
    else:
        for line in LEGEND:
            _output.say(line)
        _output.say(
            f"FAILED: {', '.join(failed)}"
            if failed
            else f"Every claim holds. Not covered: {skipped}{NOT_COVERED}"
        )
    if failed:
        raise click.exceptions.Exit(EXIT_WRONG)


def _show(claim: "Claim") -> None:
    _output.say(f"  {'ok' if claim.holds else 'FAILED':6} {claim.basis:14} {claim.text}")
    objections = [claim.objection] if claim.objection else []
    for word, lines in ("if", claim.premises), ("then", claim.conclusions), ("but", objections):
        for k, line in enumerate(lines):
            _output.say(f"{'':26}{'and' if k else word:5}{line}")
