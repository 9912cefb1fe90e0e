import json

import pytest
from click.testing import CliRunner

from reflin._bridge import trace
from reflin._cli import main
from reflin._cli._options import METHOD_NAMES

FILES = {
    "apart.csv": "x,[red]y,label\n3,3,yes\n4,3,yes\n1,1,no\n",
    "xor.csv": "0,0,a\n1,1,a\n0,1,b\n1,0,b\n",
    "three.csv": "0,a\n1,b\n2,c\n",
    "long.csv": "0,a\n1,b\n" * 1001,
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)


def run(line, code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout) if "--json" in line else result.output


def test_certify_then_verify(tmp_path):
    for name, separable in ("apart.csv", True), ("xor.csv", False):
        report = run(f"certify {name} --output proof.json --json")
        assert report["separable"] is separable
        assert report["certificate"] == json.loads((tmp_path / "proof.json").read_text())
        assert run(f"verify proof.json {name} --json")["separable"] is separable
    assert "Verified. Not separable" in run("verify proof.json xor.csv")
    assert "positive class" in run("verify proof.json xor.csv --positive a", code=1)
    assert run("verify proof.json apart.csv --json", code=1)["valid"] is False
    assert "11,272" in run("verify proof.json --task 5v8", code=1)
    proof = tmp_path / "proof.json"
    proof.write_text(proof.read_text().replace("0x1", "0x2", 1))
    assert "Rejected" in run("verify proof.json xor.csv", code=1)


def test_certify_prints_a_short_proof_and_a_bound():
    output = run("certify apart.csv --bound")
    assert "[red]y" in output
    assert "At most 117 corrections" in output  # R² = 26, and (½, ½, −2) is the best separator
    assert run("certify xor.csv").count("0.5") == 4


def test_certify_draws_where_the_hulls_meet(tmp_path):
    run("certify xor.csv --plot hulls.svg")
    assert "<svg" in (tmp_path / "hulls.svg").read_text()
    assert "Nothing was drawn" in run("certify apart.csv --plot none.svg")


def test_undecided_has_its_own_exit_code_and_saves_nothing(tmp_path):
    assert run("certify xor.csv --time-limit 1e-12 --output p --json", code=3)["separable"] is None
    assert not (tmp_path / "p").exists()


def test_one_class_against_the_rest():
    assert run("certify three.csv --positive a --json")["separable"] is True
    assert run("certify three.csv --positive b --json")["separable"] is False
    assert run("certify three.csv --classes a,c --json")["classes"] == ["a", "c"]


def test_trace_prints_li_hangs_table():
    lines = [
        line.replace(" ", "") for line in run("trace apart.csv --method perceptron").split("\n")
    ]
    assert {"1110(3,3)1", "213-7(2,2)0", "753-2(1,1)-3"} <= set(lines)
    table = run("trace apart.csv --method dual-perceptron --json")["table"]
    assert [row["sample"] for row in table] == [1, 3, 3, 3, 1, 3, 3]
    assert table[-1]["counts"] == [2, 0, 5]


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_trace_works_every_method(method):
    report = run(f"trace apart.csv --method {method} --json")
    assert report["table"]
    assert f"{method}: {report['status']}" in run(f"trace apart.csv --method {method}")


def test_trace_works_a_kernel_the_joint_rule_and_widrow_hoff(tmp_path):
    (tmp_path / "plane.csv").write_text("0,0,a\n0,1,b\n1,0,b\n1,1,a\n")
    line = "trace plane.csv --method dual-perceptron --kernel poly --degree 2"
    assert run(f"{line} --json")["table"][-1]["counts"] == [7, 5, 5, 4]
    assert "c = (-7, 5, 5, -4)" in run(f"{line} --plot curved.svg")

    (tmp_path / "plane.csv").write_text("2,0,b\n0,1,a\n0,-1,c\n")
    line = "trace plane.csv --method perceptron --multiclass joint"
    first = run(f"{line} --json")["table"][0]
    assert (first["rival"], first["a[a]"], first["a[b]"]) == ("a", [-2, 0, -1], [2, 0, 1])
    assert "converged" in run(f"{line} --no-bias --start-seed 1 --plot regions.svg")

    line = "trace apart.csv --method least-squares-descent --order cyclic --rate 0.25 --steps 1"
    first, second, _ = run(f"{line} --json")["table"]
    assert (first["w"], second["b - a.y"]) == ([0.75, 0.75], 1 - 5.5)
    report = run("trace apart.csv --method ho-kashyap --targets 1,2,3 --no-bias --json")
    assert (report["table"][0]["b"], report["bias"]) == ([1, 2, 3], 0)


def test_trace_says_when_it_stops_short(monkeypatch):
    monkeypatch.setattr(trace, "MAX_CORRECTIONS", 20)
    assert "Stopped before --steps" in run("trace xor.csv --method perceptron --steps 2000000000")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("certify", "either a FILE"),
        ("certify xor.csv --task 5v8", "either a FILE"),
        ("certify --task 5v8 --label 1", "do not go with"),
        ("certify three.csv", "--positive"),
        ("certify xor.csv --output xor.csv", "overwritten"),
        ("certify xor.csv --time-limit nan", "time limit"),
        ("verify xor.csv xor.csv", "not a reflin certificate"),
        ("trace xor.csv --method fisher --rate 2", "--rate"),
        ("trace xor.csv --method fisher --start-bias 2", "start"),
        ("trace xor.csv --method perceptron --rate -1", "rate"),
        ("trace xor.csv --method fisher --threshold grid --grid 1000000000", "grid"),
        ("trace long.csv --method perceptron", "at most 2,000"),
        ("prove fermat", "no theorem"),
    ],
)
def test_bad_input_gets_one_line(line, words):
    output = run(line, code=2)
    assert words in output
    assert output.count("\n") == 1


def test_trace_shows_the_working_and_every_visit(tmp_path):
    (path := tmp_path / "line.csv").write_text("x,kind\n1,a\n2,a\n4,b\n7,b\n")

    def traced(*flags):
        return CliRunner().invoke(main, ["trace", str(path), "--method", *flags]).stdout

    # By hand: the means are 3/2 and 11/2, so the scatters are 1/2 and 9/2, and J_F = 4²/5.
    working = json.loads(traced("fisher", "--json"))["working"]
    assert [working[key] for key in ("S₋", "S₊", "S_w⁻¹", "J_F")] == [
        [[0.5]],
        [[4.5]],
        [[0.2]],
        3.2,
    ]
    assert "YᵀY =\n  70  14\n  14   4\n" in traced("least-squares")
    whole, short = (json.loads(traced("perceptron", "--json", *x)) for x in (["--visits"], []))
    assert len(whole["table"]) == 4 * whole["steps"]
    corrected = [(r["sample"], r["a.y"]) for r in whole["table"] if r["corrected"] == "yes"]
    assert corrected == [(r["sample"], r["a.y"]) for r in short["table"]]
