"""A few mutants, one for each route. `python tests/method_mutants.py` measures the share caught."""

import pytest

from method_mutants import PACKAGE, Bench, all_mutants
from reflin._bridge.conformance import BACK_ENDS
from reflin_oracle.proofs._agreement import Case
from reflin_oracle.proofs._routes import CHECKS

# Words of a mutant's name, and of the claim that must then fail.
PINNED = {
    "cpu.py: rho = amount((t / (sum_in_lanes(": "operations on floats",
    "pixels.py: return (self.times(w) + dot(": "operations on pixels",
    "blockwise.py: return i, jnp.where((places != i)": "operations on pixels, accelerator",
    "placed(t, 1), placed(weight, (1))": "place=shards, quick",
    "self.entrywise(jnp.abs).scores((a))": "operations on sparse",
    "kernel.py: new = rho.any(axis=0) & (C[": "kernel=poly, copies",
    "kesler.py: return A[:, :-1].T, A[:, (1)]": "multiclass=joint",
    "((origins + shared[None]))": "stream=True",
    "rows.shortest(dot(Z, mean))[(1)]": "penalise_bias=True, ridge=512",
    "zeros = jnp.zeros((k, k), N.dtype), (jnp.ones_like)": "place=accelerator, multiclass=ovo",
    "(self.share / (level - dot(mean, w)))": "sparse=True, penalise_bias",
    "solved = (y + self.rows.shortest(": "wide rows: fisher",
}


@pytest.fixture(scope="module")
def mutants():
    return all_mutants()


def test_each_mutant_is_valid_python_that_differs_from_its_file(mutants):
    assert {x.file.split("/")[0] for x in mutants} >= {"_methods", "_designs", "_linalg"}
    for mutant in mutants[:60]:
        compile(mutant.source, mutant.name, "exec")
        assert mutant.source != (PACKAGE / mutant.file).read_text("utf-8")


@pytest.mark.slow
def test_a_mutant_on_each_route_gives_an_answer_that_prove_rejects(mutants, tmp_path):
    texts = {("routes", k): x.text for k, x in enumerate(CHECKS, 1) if isinstance(x, Case)}
    texts |= {("operations", k): f"operations on {x}" for k, x in enumerate(BACK_ENDS, 1)}
    found = {words: [x for x in mutants if words in x.name] for words in PINNED}
    assert sum(map(bool, found.values())) >= 10, "their lines have changed: pin others"
    bench = Bench(tmp_path)
    for mutant, words in ((found[x][0], PINNED[x]) for x in PINNED if found[x]):
        part = next(part for part, text in texts.items() if words in text)
        failure = bench.first_failure(mutant, [part])
        assert "differ" in str(failure) or "no digit" in str(failure), (mutant.name, failure)
    unchanged = mutant._replace(source=(PACKAGE / mutant.file).read_text("utf-8"))
    assert bench.first_failure(unchanged, [part]) is None
