import dataclasses

import pytest

import reflin

ONE = "selftest --method batch-perceptron"


def test_the_report_names_the_setting_and_each_case(cli):
    lines = cli.run(f"{ONE} --device cpu").stdout.splitlines()
    assert lines[0].split() == ["device:", "cpu"]
    assert "jaxlib " in lines[3]
    assert "batch-perceptron whole numbers ok the twin's bits" in [
        " ".join(x.split()) for x in lines
    ]
    assert lines[-1] == "0 of 3 cases failed."


def test_wrong_weights_and_a_crash_are_both_reported(cli, monkeypatch):
    fit = reflin.fit

    def faulty(*arguments, dtype, **options):
        if dtype == "float32":
            raise RuntimeError("out of memory")
        model = fit(*arguments, **options)
        return dataclasses.replace(model, weights=model.weights * (1 + 1e-9))

    monkeypatch.setattr(reflin, "fit", faulty)
    report = cli.run(ONE, exit_code=1).stdout
    assert report.count("FAILED") == 3
    assert "RuntimeError: out of memory" in report


@pytest.mark.parametrize("device", ["gpu", "tpu"])
def test_an_absent_device_says_what_to_install(cli, device):
    message = cli.error(f"selftest --device {device}")
    assert 'pip install ".[tpu]" for a TPU, or ".[cuda]"' in message


@pytest.mark.slow
def test_mnist_is_checked_and_timed(cli):
    report = cli.json("selftest --method fisher")
    assert report["ok"]
    assert not report["warnings"]
    assert report["results"][-1]["case"] == "MNIST 5v8"
    assert report["results"][-1]["seconds"]["cpu"] > 0
