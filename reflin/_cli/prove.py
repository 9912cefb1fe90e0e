"""`reflin prove`: run the oracle's theorems against reflin's JAX code."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import reflin
from reflin._cli import EXIT_WRONG, _options, _output, _runtime

if TYPE_CHECKING:
    from reflin_oracle._exact import Vector
    from reflin_oracle.proofs._claims import Claim, Outcome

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


@click.command("prove")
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
    from reflin._cli import _formal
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
            claims = [*theorem.in_general(_formal, smt), *theorem.on_data(fit, criterion)]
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
    if as_json:
        _output.print_json({"holds": not failed, "theorems": results})
    else:
        for line in LEGEND:
            _output.say(line)
        _output.say(f"FAILED: {', '.join(failed)}" if failed else "Every claim holds.")
    if failed:
        raise click.exceptions.Exit(EXIT_WRONG)


def _show(claim: "Claim") -> None:
    _output.say(f"  {'ok' if claim.holds else 'FAILED':6} {claim.basis:14} {claim.text}")
    objections = [claim.objection] if claim.objection else []
    for word, lines in ("if", claim.premises), ("then", claim.conclusions), ("but", objections):
        for k, line in enumerate(lines):
            _output.say(f"{'':26}{'and' if k else word:5}{line}")


def fit(
    method: str,
    X: Any,
    t: Any,
    *,
    trace: bool | None = None,
    pause: int | None = None,
    stream: bool = False,
    online: bool = False,
    **options: Any,
) -> "Outcome":
    """reflin, in the form in which the theorems call an implementation."""
    import warnings

    import numpy as np

    from reflin._cli._training import DIRECT_METHODS
    from reflin._core.numerics import x64
    from reflin._methods import METHODS
    from reflin_oracle._exact import vector
    from reflin_oracle.proofs._claims import Outcome

    run: Any = {
        key: options.pop(key) for key in options.keys() & {"max_steps", "start", "sample_weight"}
    }
    run["trace"] = method not in DIRECT_METHODS if trace is None else trace
    rule, X, t, models = METHODS[method](**options), np.array(X, dtype=float), np.array(t), []
    if online:
        with x64():
            state = reflin.update(rule, None, X, t)
        a, status = vector(np.asarray(state.a)), reflin.Status(int(state.status)).name.lower()
        return Outcome(a, status, int(state.updates), (), None, 1, None, (), False, None, None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if pause:
            models.append(reflin.fit(rule, X, t, **run | {"max_steps": pause}))
            run |= {"start": models[0], "max_steps": run["max_steps"] - pause}
        batches = [(X[::2], t[::2]), (X[1::2], t[1::2])]
        model = reflin.fit_stream(rule, batches) if stream else reflin.fit(rule, X, t, **run)
    traces = [x.trace for x in [*models, model] if x.trace is not None]
    return Outcome(
        a=vector(np.column_stack([np.atleast_2d(model.weights), model.bias]).ravel()),
        status=reflin.Status(np.max(model.status)).name.lower(),
        updates=int(np.sum(model.updates)),
        path=tuple(vector(a) for x in traces for a in np.c_[x.weights, x.bias]),
        counts=None if model.counts is None else tuple(map(int, model.counts)),
        steps=int(np.max(model.steps)),
        rank=None if model.rank is None else int(np.max(model.rank)),
        criteria=tuple(float(J) for x in traces for J in x.criterion),
        warned=any(x.category is reflin.ConditioningWarning for x in caught),
        projected=reflin.project(model, X) if method == "fisher" else None,
        posterior=reflin.posterior(model, X) if options.get("threshold") == "bayes" else None,
        remarks=" ".join(str(x.message) for x in caught),
        summary=reflin.summary(model) if method == "fisher" else None,
        cuts=model.cuts,
    )


def criterion(name: str, *arrays: Any) -> tuple["Vector", "Vector"]:
    """A function of `reflin.criteria`, in the form in which the theorems call it."""
    import jax
    import numpy as np

    from reflin._core.numerics import x64
    from reflin_oracle._exact import vector

    @jax.jit
    def both(first: Any, *rest: Any) -> tuple[Any, Any]:
        value, back = jax.vjp(lambda x: getattr(reflin.criteria, name)(x, *rest), first)
        return value, *back(jax.numpy.ones_like(value))

    with x64():
        value, gradient = both(*(np.array(x, dtype=float) for x in arrays))
    return vector(np.ravel(value)), vector(np.ravel(gradient))
