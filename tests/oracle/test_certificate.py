import json
from dataclasses import replace
from fractions import Fraction as F
from pathlib import Path

import numpy as np
import pytest

from reflin_oracle import Certificate, separability, verify
from reflin_oracle.proofs import _certificate, _samples
from reflin_oracle.proofs._samples import Samples
from reflin_oracle.proofs._verifier import cancels, separates

FORMATS = Path(__file__).parents[1] / "formats"
APART = [[3, 3], [4, 3], [1, 1.5]], [1, 1, -1]
XOR = [[0, 0], [1, 1], [0, 1], [1, 0]], [1, 1, -1, -1]


def forged(X, t, **proof):
    """A certificate with the right hash, so that only its mathematics can give it away."""
    data = Samples(X, t)
    return Certificate(
        separable="separator" in proof,
        samples=data.n,
        features=data.d,
        data_sha256=data.sha256,
        **proof,
    )


@pytest.mark.parametrize(("name", "data"), [("separator", APART), ("witness", XOR)])
def test_the_stored_samples_always_open(name, data):
    certificate = Certificate.load(FORMATS / f"certificate-{name}-v1.json")
    assert certificate.separable is (name == "separator")
    assert verify(certificate, *data)


def test_numbers_beyond_pythons_limit_on_digits_round_trip(tmp_path):
    X, t = [[0], [1], [10**5000]], [1, -1, 1]
    certificate = separability(X, t)
    certificate.save(tmp_path / "proof.json")
    assert Certificate.load(tmp_path / "proof.json") == certificate
    assert verify(certificate, X, t)
    assert list(certificate.witness_weights()) == [1, 1, 0]
    assert str(certificate).startswith("Not separable")


def test_a_failed_save_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "proof.json").write_text("old")
    with pytest.raises(ValueError, match="too large"):
        forged(*APART, separator=(1 << 2**21, 0, 0)).save(tmp_path / "proof.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_hash_follows_values_and_not_types():
    X, t = XOR
    certificate = separability(X, t)
    forms = [np.array(X, dtype) for dtype in (bool, np.uint8, np.float32, np.longdouble, ">f8")]
    forms += [np.asfortranarray(X), -(0.0 - np.array(X)), [[F(x) for x in row] for row in X]]
    assert all(verify(certificate, form, t) for form in forms)


@pytest.mark.parametrize(
    "X",
    [
        [[3, -2], [0, 7]],
        [[1.0, 2.0], [0.25, 3.0]],
        [[1.0, 2.0], [0.75, 3.0]],
        [[0.5], [0.125]],
        [[1.0], [2.0**63]],
        [[F(1, 3)], [F(1, 5)]],
    ],
)
def test_the_verifier_sees_every_value_exactly(X, monkeypatch):
    monkeypatch.setattr(_samples, "_BLOCK", 1)
    data = Samples(X, [1, -1])
    assert data.denominator > 0
    found = [[F(value, data.denominator) for value in row] for row in data.rows()]
    assert found == [[*X[0], 1], [*(-x for x in X[1]), -1]]


def test_fractions_are_hashed_unrounded():
    near = F(1, 3) + F(1, 10**30)
    assert Samples([[F(1, 3)], [1]], [1, -1]).sha256 != Samples([[near], [1]], [1, -1]).sha256


def test_a_certificate_for_other_data_is_rejected():
    X, t = APART
    certificate = separability(X, t)
    assert not verify(certificate, [[3, 3], [4, 3 + 2**-51], [1, 1.5]], t)
    assert not verify(certificate, [X[1], X[0], X[2]], t)
    assert not verify(certificate, X[1:], t[1:])
    assert not verify(replace(certificate, samples=4), X, t)
    assert not verify(replace(certificate, features=3), X, t)
    assert not verify(separability(*XOR), XOR[0], [-1, -1, 1, 1])
    thirds = [[F(1, 3)], [5]], [-1, 1]
    assert not verify(separability(*thirds), [[F(1, 7)], [5]], [-1, 1])


@pytest.mark.parametrize(
    "separator",
    [
        (0, 0, 0),
        (1, 0, -1),  # the last sample lies on the plane
        (1, 0, -3),  # the first does
        (-1, 0, 2),
        (1, 0),
        (1, 0, -2, 7),
        (1.0, 0.0, -2.0),
        tuple(np.array([1, 0, -2])),
        None,
    ],
)
def test_a_false_separator_is_rejected(separator):
    assert verify(forged(*APART, separator=(1, 0, -2)), *APART)
    assert not verify(forged(*APART, separator=separator), *APART)


@pytest.mark.parametrize(
    "witness",
    [
        ((0, 1), (1, 1), (2, 1), (3, 2)),
        ((0, 2), (1, 1), (2, 1), (3, 1)),  # only the bias fails to cancel
        ((0, 1), (2, 1)),  # a sum below 0
        ((1, 1), (2, 1)),  # a sum above 0
        ((0, 0), (1, 0)),
        ((0, -1), (1, -1), (2, -1), (3, -1)),
        ((0, 1), (1, 1), (2, 1), (-1, 1)),
        ((0, 1), (1, 1), (2, 1), (4, 1)),
        ((0, 1), (0, 1), (1, 2), (2, 2), (3, 2)),
        ((0, 1.0), (1, 1.0), (2, 1.0), (3, 1.0)),
        ((0.0, 1), (1, 1), (2, 1), (3, 1)),
        (),
        None,
    ],
)
def test_a_false_witness_is_rejected(witness):
    assert verify(forged(*XOR, witness=((0, 1), (1, 1), (2, 1), (3, 1))), *XOR)
    assert not verify(forged(*XOR, witness=witness), *XOR)


def test_weights_that_sum_to_zero_make_no_blend():
    with pytest.raises(ValueError, match="valid certificate"):
        forged(*XOR, witness=((0, 1), (1, -1))).witness_weights()


def test_signed_weights_do_not_prove_separable_data_inseparable():
    line = [[0], [1], [2]], [-1, 1, 1]
    assert not verify(forged(*line, witness=((0, 1), (1, 2), (2, -1))), *line)


def test_the_opposite_verdict_is_rejected():
    for data in APART, XOR:
        certificate = separability(*data)
        assert not verify(replace(certificate, separable=not certificate.separable), *data)
        assert not verify(replace(certificate, separable=None), *data)


def test_the_verifier_minds_lengths_and_a_score_of_one():
    assert separates([1], [[1]])
    assert not separates([1], [[1, -5]])
    assert cancels([1], [[0]])
    assert not cancels([1, 1], [[0]])
    assert not cancels([1], [[0], [5]])
    with pytest.raises(ValueError, match="zip"):
        cancels([1, 1], [[1, 5], [-1]])


def changed(name, **fields):
    document = json.loads((FORMATS / f"certificate-{name}-v1.json").read_text())
    return json.dumps(document | fields).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "JSON cannot be read"),
        (b"\xff\x00\x80", "JSON cannot be read"),
        (changed("witness")[:-5], "JSON cannot be read"),
        (b"[" * 10**5, "JSON cannot be read"),
        (b"9" * 10**5, "not a reflin certificate"),
        (b"[" + b"[]," * 10**5 + b"0]", "at most 100,000 lists"),
        (b"[]", "not a reflin certificate"),
        (changed("witness", format="reflin-model"), "not a reflin certificate"),
        (changed("witness", version=2), "upgrade reflin"),
        (changed("witness", version=True), '"version"'),
        (changed("witness", samples=10**12), '"samples"'),
        (changed("witness", features=0), '"features"'),
        (changed("witness", separable=None), '"separable"'),
        (changed("witness", separable=True), '"separator"'),
        (changed("witness", data_sha256="abc"), '"data_sha256"'),
        (changed("witness", witness=[]), '"witness"'),
        (changed("witness", witness=[[0]]), '"witness"'),
        (changed("witness", witness=[[4, "0x1"]]), '"witness"'),
        (changed("witness", witness=[[-1, "0x1"]]), '"witness"'),
        (changed("witness", witness=[[0, 1]]), '"witness"'),
        (changed("witness", separator=["0x1"] * 3), '"witness"'),
        (changed("separator", separator=["0x1"]), '"separator"'),
        (changed("separator", separator=["10", "0x1", "0x1"]), '"separator"'),
        (changed("separator", separator=["0x" + "f" * 300_000] * 3), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused(tmp_path, content, message):
    (tmp_path / "proof.json").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        Certificate.load(tmp_path / "proof.json")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with open(tmp_path / "proof.json", "wb") as file:
        file.truncate(_certificate.MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="at most 32 MiB"):
        Certificate.load(tmp_path / "proof.json")
