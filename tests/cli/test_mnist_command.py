import io
import sys
from pathlib import Path

import jax
import pytest

from files.builders import tiny_mnist, write_mnist
from reflin._cli import _options, _runtime

FIGURES = ("train_errors", "test_errors", "updates", "bias")


@pytest.fixture
def tiny():
    return f"mnist --data {write_mnist(Path('tiny'), tiny_mnist())}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "figures"),
    [
        ("", (748, 149, 12644, 1794)),
        ("--steps 50", (561, 116, 29682)),
        ("--strict --rate 0.04 --start-weights 1 --start-bias 0", (800, 161, 12570)),
    ],
)
def test_flags_reproduce_the_reference_figures(cli, flags, figures):
    report = cli.json(f"mnist --method perceptron {flags}")
    [result] = report["results"]
    assert tuple(result[name] for name in FIGURES[: len(figures)]) == figures
    assert (result["status"], report["train_samples"]) == ("max_steps", 11272)


def test_the_default_is_a_table_of_every_method(cli, tiny, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    lines = cli.run(f"{tiny} --device cpu").stdout.splitlines()
    assert "12 training and 4 test images. Device: cpu" in lines[0]
    rows = [line.split() for line in lines[-8:]]
    assert tuple(row[0] for row in rows) == _options.METHOD_NAMES
    assert all(len(row) == 7 and row[3] == "0" for row in rows)


def test_a_method_that_cannot_run_is_left_out_with_the_reason(cli, tiny):
    line = f"{tiny} --task digits --no-bias --method fisher"
    assert "threshold is its bias" in cli.error(line)
    report = cli.json(f"{line} --method perceptron")
    assert [result["bias"] for result in report["results"]] == [[0] * 10]
    assert report["left_out"][0]["method"] == "fisher"
    assert "whose threshold is its bias" in cli.run(f"{line} --method perceptron").stdout


def test_a_method_that_refuses_the_data_does_not_stop_the_others(cli, tiny):
    report = cli.json(f"{tiny} --task digits --method perceptron --method fisher --threshold best")
    assert [result["method"] for result in report["results"]] == ["perceptron"]
    assert "--multiclass ovo" in report["left_out"][0]["reason"]


def test_divergence_is_a_result_and_strict_json(cli, tiny):
    [result] = cli.json(f"{tiny} --method least-squares-descent --rate 1e300")["results"]
    assert result["status"] == "diverged"


def test_bad_options_are_refused_before_any_data_is_read(cli):
    assert "ho-kashyap" in cli.error("mnist --task ge5 --rate 1.5")
    assert "two different digits" in cli.error("mnist --task 5v5")


def test_plot_compares_methods(cli, tiny):
    cli.run(f"{tiny} --method perceptron --method batch-perceptron --plot both.png")
    assert Path("both.png").read_bytes().startswith(b"\x89PNG")


def test_nested_compile_events_count_once(monkeypatch):
    monkeypatch.setattr(_runtime.time, "perf_counter", iter([0, 3, 4, 10]).__next__)
    with _runtime.clock() as times:
        for seconds in (1, 3):
            jax.monitoring.record_event_duration_secs("/jax/core/compile/test", seconds)
    assert times == {"seconds": 10, "compile_seconds": 3, "run_seconds": 7}


def test_long_work_shows_a_bar_in_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(_runtime, "BAR_DELAY_SECONDS", -1)
    with _runtime.progress_bar("perceptron") as report:
        report(0.5)
    assert "50%" in terminal.getvalue()
