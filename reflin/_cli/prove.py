"""`reflin prove`: run the oracle's theorems against reflin's JAX code."""

from typing import TYPE_CHECKING, Any

import click

import reflin
from reflin._cli import EXIT_WRONG, _options, _output

if TYPE_CHECKING:
    from reflin_oracle.proofs._claims import Outcome

LEGEND = (
    "exact: certified in exact arithmetic, for the data named.",
    "rounded: the same, allowing reflin's float64 a relative 1e-10.",
    "sampled: seeded random data, within bounds that hold with probability 99.9% or more.",
    "counterexample: a premise is broken, and the same check fails as it should.",
    "The proofs for all data are in docs/proofs.md.",
)


@click.command("prove")
@click.argument("names", metavar="[THEOREM]...", nargs=-1)
@_options.json_option
def command(names: tuple[str, ...], as_json: bool) -> None:
    """Check the theorems behind the methods against reflin's own code.

    Without a THEOREM, all are checked. Exits with 1 if any claim fails.
    """
    from reflin_oracle.proofs._theorems import THEOREMS

    known = [theorem.name for theorem in THEOREMS]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"no theorem is named {unknown[0]!r}; choose from {', '.join(known)}")
    results = []
    for name, statement, claims_of in THEOREMS:
        if names and name not in names:
            continue
        claims = list(claims_of(fit))
        results.append(
            {
                "name": name,
                "statement": statement,
                "holds": all(claim.holds for claim in claims),
                "claims": [claim._asdict() for claim in claims],
            }
        )
        if not as_json:
            _output.say(f"{name}: {statement}")
            for basis, text, holds in claims:
                _output.say(f"  {'ok' if holds else 'FAILED':6} {basis:14} {text}")
            _output.say()
    failed = [str(result["name"]) for result in results if not result["holds"]]
    if as_json:
        _output.print_json({"holds": not failed, "theorems": results})
    else:
        for line in LEGEND:
            _output.say(line)
        _output.say(f"FAILED: {', '.join(failed)}" if failed else "Every claim holds.")
    if failed:
        raise click.exceptions.Exit(EXIT_WRONG)


def fit(
    method: str, X: Any, t: Any, *, max_steps: int = 1000, start: Any = None, **options: Any
) -> "Outcome":
    """reflin, in the form in which the theorems call an implementation."""
    import numpy as np

    from reflin._cli._training import DIRECT_METHODS
    from reflin._methods import METHODS
    from reflin_oracle._exact import matrix, vector
    from reflin_oracle.proofs._claims import Outcome

    model = reflin.fit(
        METHODS[method](**options),
        np.array(X, dtype=float),
        np.array(t),
        max_steps=max_steps,
        start=None if start is None else np.array(start, dtype=float),
        trace=method not in DIRECT_METHODS,
    )
    return Outcome(
        a=vector(np.r_[model.weights, model.bias]),
        status=model.status.name.lower(),
        updates=int(model.updates),
        path=() if model.trace is None else matrix(np.c_[model.trace.weights, model.trace.bias]),
        counts=None if model.counts is None else tuple(map(int, model.counts)),
    )
