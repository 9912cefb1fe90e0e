"""`reflin prove`: run the oracle's theorems against reflin's JAX code."""

import textwrap
from pathlib import Path
from typing import Any

import click

from reflin._cli import EXIT_WRONG, _options, _output, _runtime
from reflin._cli._help import Command, section

EXAMPLES = "reflin prove\nreflin prove convergence --smt obligations"
LEGEND = (
    "general: proved by Z3 for all real data, of any size, from reflin's rules run on symbols.",
    "  Z3 also found an example of the premises, and a counterexample without each one.",
    "exact: certified in exact arithmetic, for the data named.",
    "rounded: the same, allowing reflin's float64 a relative 1e-10.",
    "sampled: seeded random data, within bounds that hold with probability 99.9% or more.",
    "formula: an allowance for rounding has its stated size, to four digits. eps is 2^-52.",
    "counterexample: a premise is broken, and the same check fails as it should.",
    "Y has the rows y = t (x, 1) for the classes t = +1 and -1, and a = (w, w0).",
    "Trusted, not proved: Z3; induction on the steps and samples; the axioms of an inner product;",
    "  what the factorisation returns; and real numbers in place of floats. See docs/proofs.md.",
)
NOT_COVERED = (
    "real GPUs and TPUs and the GPU's own kernel (see reflin selftest), several hosts, float32, "
    "most derivatives of a fit, standardising, cross-validation and files."
)
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("prove", cls=Command, epilog=EXAMPLES)
@click.argument("names", metavar="[THEOREM]...", nargs=-1)
@section(
    "Output",
    click.option("--smt", metavar="DIR", type=FOLDER, help="Write what Z3 is asked, as SMT-LIB."),
    _options.json_option,
)
def command(names: tuple[str, ...], smt: Path | None, as_json: bool) -> None:
    """Prove the theorems behind the methods, about reflin's own code.

    A THEOREM is alternative, convergence, primal-dual, fisher-optimal, fisher-bayes,
    least-squares-fisher, least-squares-bayes, ho-kashyap, descent, gradients, twins, routes,
    operations or allowances. Without one, all are checked, which takes a minute or two. Exits with
    1 if any claim fails.
    """
    from reflin._bridge.proving import BY_NAME, prove

    results: list[Any] = []
    for theorem, claims in prove(names, smt, _runtime.compile_cache):
        about = {key: getattr(theorem, key) for key in ("name", "statement", "notation")}
        holds = all(claim.holds for claim in claims)
        results.append(about | {"holds": holds, "claims": [claim._asdict() for claim in claims]})
        if not as_json:
            _show(theorem, claims)
    failed = ", ".join(result["name"] for result in results if not result["holds"])
    not_covered = "the other theorems, " * (len(results) < len(BY_NAME)) + NOT_COVERED
    if as_json:
        _output.print_json({"holds": not failed, "not_covered": not_covered, "theorems": results})
    else:
        verdict = (
            f"FAILED: {failed}" if failed else f"Every claim holds. Not covered: {not_covered}"
        )
        _output.say(*LEGEND, verdict)
    if failed:
        raise click.exceptions.Exit(EXIT_WRONG)


def _show(theorem: Any, claims: list[Any]) -> None:
    _output.say(f"{theorem.name}: {theorem.statement}")
    for line in textwrap.wrap(theorem.notation, 94):
        _output.say(f"  {line}")
    for claim in claims:
        _output.say(f"  {'ok' if claim.holds else 'FAILED':6} {claim.basis:14} {claim.text}")
        objections = [claim.objection] if claim.objection else []
        for word, lines in ("if", claim.premises), ("then", claim.conclusions), ("but", objections):
            for k, line in enumerate(lines):
                _output.say(f"{'':26}{'and' if k else word:5}{line}")
    _output.say()
