"""The prover itself: it must not accept what is false, empty or undecided."""

import signal
import subprocess
import sys
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import z3
from click.testing import CliRunner

import reflin
from reflin._bridge import proving
from reflin._bridge.interpreter import Array, evaluate
from reflin._cli import main
from reflin._core.state import Status
from reflin_oracle.proofs._general import lemma
from reflin_oracle.proofs._general.symbols import COORDINATE, Symbols


def verdict(s, premises, conclusion):
    claim = s.lemma("", dict(enumerate(premises)), {"": conclusion}).claim()
    assert claim.holds == (claim.objection is None)
    return claim.objection or "proved"


def test_a_lemma_must_be_true_possible_and_free_of_idle_premises():
    s = Symbols()
    x, y = s.numbers("x y")
    assert verdict(s, [x > 1], x * x > x) == "proved"
    assert "does not follow" in verdict(s, [x > 0], x * x > x)
    assert "cannot be met" in verdict(s, [x > 1, x < 0], y > 0)
    assert "no counterexample without '1'" in verdict(s, [x > 1, y > 0], x * x > x)


def test_running_out_of_work_is_a_failure(monkeypatch):
    monkeypatch.setattr(lemma, "WORK_LIMITS", (1,))
    monkeypatch.setattr(lemma, "decide", lemma.decide.__wrapped__)
    (claim,) = proving.parts("alternative")[0]
    assert not claim.holds
    assert "could not decide" in claim.objection


def test_vectors_have_any_dimension_and_examples_are_real_vectors():
    s = Symbols()
    u, v = s.vectors("u v")
    assert verdict(s, [], (u - v).square >= 0) == "proved"
    assert "does not follow" in verdict(s, [], (u @ v) * (u @ v) == u.square * v.square)
    assert "cannot be met" in verdict(s, [u.square < 0], u.square < 1)


def test_what_is_known_of_one_sample_is_not_known_of_all():
    s = Symbols()
    x, y = s.numbers("x_i y_i")
    assert verdict(s, [s.all(x > 1)], s.all(x > 0)) == "proved"
    assert verdict(s, [], s.sum(z3.Abs(x)) == s.sum(z3.Abs(-x))) == "proved"
    for premise, conclusion in [
        (x > 0, s.all(x > 0)),
        (s.any(x > 0), x > 0),
        (z3.And(s.any(x > 0), s.any(y > 0)), s.any(z3.And(x > 0, y > 0))),
        (x == y, s.sum(x) == s.sum(y)),
        (x > 0, s.of_sums(lambda total: total > 0, x)),  # false of no samples
        (x < 1, s.of_sums(lambda total: total < 1, x)),
    ]:
        assert "does not follow" in verdict(s, [premise], conclusion)
    for own in x, s.sum(s.number("Y_i_j"), COORDINATE):
        with pytest.raises(ValueError, match="one sample"):
            s.of_sums(lambda total, own=own: total * own >= 0, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, A: jnp.where(x[1] <= x[2], jnp.abs(A @ x), -(x @ A)) / (x[0] ** 2 + 1),
        lambda x, A: jnp.maximum(A.T, x) - jnp.minimum(A, 1)[:, ::2].sum(axis=1),
        lambda x, A: jnp.column_stack([A, x])[1].at[-1].add(jnp.sum(A > 0) + jnp.arange(3)[2]),
        lambda x, A: ((x > A).any(axis=0) & ~(A != 0).all(axis=1) | (x == 2)) * (x + 3),
        lambda x, A: jax.grad(lambda x: jnp.sum((A @ x - 1) ** 3))(x) + A.T @ A[:, :1],
        lambda x, A: jnp.stack([*A.reshape(1, 9)[0]][::3] + list(x)) - jnp.stack([*A], 1)[0, 2],
        lambda x, A: jax.grad(lambda A: x @ A @ (x + 1))(A),
    ],
)
def test_the_interpreter_computes_what_jax_does(function):
    rng = np.random.default_rng(0)
    for _ in range(5):
        x, A = rng.integers(-2, 3, 3) * 1.0, rng.integers(-2, 3, (3, 3)) * 1.0
        terms = evaluate(Symbols(), function, Array(x.tolist()), Array(A.tolist()))
        found = np.vectorize(lambda term: float(term.as_fraction()))(terms)
        np.testing.assert_allclose(found, jax.jit(function)(x, A), rtol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        jnp.cumsum,
        jnp.mean,
        jnp.max,
        lambda x: x[0],
        lambda x: x[1:].sum(),
        lambda x: x[::-1],
        lambda x: (x[:, None] - x[None]).sum(),
        lambda x: x * jnp.arange(x.shape[0]),
        lambda x: x.astype(int),
    ],
)
def test_the_interpreter_refuses_what_it_cannot_read_for_every_n(function):
    s = Symbols()
    with pytest.raises(NotImplementedError):
        evaluate(s, function, Array(s.number("x_i"), "n"))


def failures(name):
    return [claim for claim in proving.parts(name)[0] if not claim.holds]


def after_each_step(monkeypatch, method, change):
    step = method._step
    monkeypatch.setattr(method, "_step", lambda *arguments: change(step(*arguments)))


def test_a_refusal_after_any_number_of_steps_is_found(monkeypatch):
    def impatient(state):
        status = jnp.where(state.steps > 10**6, Status.NOT_SEPARABLE, state.status)
        return state._replace(status=status)

    after_each_step(monkeypatch, reflin.HoKashyap, impatient)
    assert [claim.objection for claim in failures("ho-kashyap")] == 2 * [
        "the conclusion does not follow"
    ]


def test_a_default_cut_that_is_off_the_middle_is_found(monkeypatch):
    def at_40_percent(state):
        return state._replace(a=state.a.at[-1].add(state.a[1] / 10))  # a[1] is w·Δ

    after_each_step(monkeypatch, reflin.Fisher, at_40_percent)
    assert "midpoint" in failures("fisher-bayes")[-1].text


@pytest.mark.parametrize("terms", [lambda m: jnp.maximum(-m, 0), lambda m: jnp.where(m < 0, -m, 0)])
def test_another_subgradient_at_the_kink_is_found(monkeypatch, terms):
    monkeypatch.setattr(reflin.criteria, "_perceptron_terms", terms)
    (claim,) = failures("gradients")
    assert claim.objection == "the conclusion does not follow"


def test_a_rule_that_cannot_be_run_on_symbols_fails_the_command(monkeypatch):
    monkeypatch.setattr(reflin.criteria, "_perceptron_terms", jnp.exp)
    result = CliRunner().invoke(main, ["prove", "gradients"])
    assert result.exit_code == 1
    assert "but  NotImplementedError: JAX's exp" in result.output


def test_the_command_shows_premises_and_writes_their_obligations(tmp_path):
    folder = tmp_path / "new" / "smt"
    result = CliRunner().invoke(main, ["prove", "fisher-optimal", "--smt", str(folder)])
    lines = [line.strip() for line in result.output.splitlines()]
    first = lines.index("then J_F(u) <= J_F(w)") - 2
    assert lines[first : first + 2] == ["if   the means differ", "and  u != 0"]
    assert {path.name for path in folder.glob("*-03-*")} == {
        f"fisher-optimal-03-{name}.smt2" for name in ("proof", "example", "without-1", "without-2")
    }


def test_only_prove_loads_z3():
    script = "import sys, reflin._cli.prove, reflin_oracle.proofs; sys.exit('z3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


CVC5 = """
import resource, sys, cvc5
resource.setrlimit(resource.RLIMIT_CPU, [int(sys.argv[3])] * 2)
solver = cvc5.Solver(cvc5.TermManager())
solver.setOption("rlimit-per", sys.argv[2])
parser = cvc5.InputParser(solver)
parser.setFileInput(cvc5.InputLanguage.SMT_LIB_2_6, sys.argv[1])
while not (command := parser.nextCommand()).isNull():
    if command.getCommandName() != "set-info":  # it is not told the answer
        print(command.invoke(solver, parser.getSymbolManager()), end="")
"""


def second_opinion(path, work, seconds):
    """In its own process, since cvc5 can overrun its limits. To give up is no failure."""
    command = [sys.executable, "-c", CVC5, path, str(work), str(seconds)]
    done = subprocess.run(command, capture_output=True)
    return "unknown" if done.returncode == -signal.SIGKILL else done.stdout.decode().split()[0]


@pytest.mark.slow
def test_cvc5_refutes_no_obligation(tmp_path):
    pytest.importorskip("cvc5", reason="cvc5 comes with the extra [test]")
    for name in proving.BY_NAME:
        assert all(claim.holds for claim in proving.parts(name, tmp_path)[0])
    tally = Counter()
    for path in sorted(tmp_path.glob("*.smt2")):
        expected = "unsat" if path.stem.endswith("-proof") else "sat"
        answer = second_opinion(path, *((200_000, 2) if expected == "unsat" else (20_000, 1)))
        assert answer in (expected, "unknown"), path.name
        tally[expected, answer] += 1
    print(dict(tally))
    for expected in "sat", "unsat":  # a solver that always gave up would refute nothing
        assert tally[expected, expected] > tally[expected, "unknown"]
