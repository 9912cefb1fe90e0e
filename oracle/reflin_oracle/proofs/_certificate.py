"""The answer to "is this data separable?" with its proof, and the file that holds it."""

import json
import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._samples import Samples
from ._verifier import cancels, separates

FORMAT, VERSION = "reflin-certificate", 1
MAX_FILE_BYTES = 32 * 2**20
MAX_SAMPLES = 10**8
MAX_CONTAINERS = 100_000  # of lists and objects, each of which takes far more memory than text
# Hexadecimal converts in linear time, and Python's limit on decimal digits does not apply to it.
_INTEGER = re.compile(r"-?0x[0-9a-f]{1,262144}")


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate:
    """A verdict on one data set, for `verify` to check.

    If `separable` is True, `separator` is integers a = (w, w0) with Ya > 0. If it is False,
    `witness` is pairs (row, λ) of integers with λ > 0 and Σ λ·y_row = 0; rows count from 0. If it
    is None the question is undecided, and `reason` names the limit that was reached.
    """

    separable: bool | None
    samples: int
    features: int
    data_sha256: str
    separator: tuple[int, ...] | None = None
    witness: tuple[tuple[int, int], ...] | None = None
    reason: str | None = None

    def witness_weights(self) -> np.ndarray:
        """A float for each row, summing to 1 in each class: the two blends that are one point."""
        if not self.witness or min(weight for _, weight in self.witness) <= 0:
            raise ValueError("only a valid certificate of non-separability has a witness")
        total = sum(weight for _, weight in self.witness)
        weights = np.zeros(self.samples)
        for row, weight in self.witness:
            weights[row] = 2 * weight / total
        return weights

    def __repr__(self) -> str:
        data = f"{self.samples:,} samples with {self.features:,} features"
        if self.separable is None:
            return f"Undecided for {data}: {self.reason}."
        if self.separable:
            return f"Separable: a plane has all {data} strictly on their own sides."
        return (
            f"Not separable: among {data}, {len(self.witness or ()):,} blend into "
            "a point that lies in the hulls of both classes."
        )

    def to_json(self) -> str:
        """The text of the file that `save` writes."""
        if self.separable is None:
            raise ValueError("an undecided question has no proof to save")
        document = {
            "format": FORMAT,
            "version": VERSION,
            "separable": self.separable,
            "samples": self.samples,
            "features": self.features,
            "data_sha256": self.data_sha256,
        }
        if self.separable:
            document["separator"] = [hex(value) for value in self.separator or ()]
        else:
            document["witness"] = [[row, hex(weight)] for row, weight in self.witness or ()]
        text = json.dumps(document, indent=1) + "\n"
        _parse(text.encode())  # never write what could not be read back
        return text

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON. A failure leaves an existing file whole."""
        target = Path(path).resolve()
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            draft.write_text(self.to_json(), encoding="ascii")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Certificate":
        """Read a saved certificate. It proves nothing until `verify` accepts it."""
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        try:
            return _parse(content)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None


def verify(certificate: Certificate, X: Any, t: Any) -> bool:
    """Whether the certificate proves its verdict for samples X with classes t = ±1."""
    return objection(certificate, Samples(X, t)) is None


def objection(certificate: Certificate, data: Samples) -> str | None:
    """Why the certificate proves nothing about this data, or None if it is a proof."""
    if (certificate.samples, certificate.features) != (data.n, data.d):
        return (
            f"it is for {certificate.samples:,} samples with {certificate.features:,} features, "
            f"and this data has {data.n:,} with {data.d:,}"
        )
    if certificate.data_sha256 != data.sha256 and certificate.data_sha256 != data.decimal_sha256:
        return "it is for other data: the values, their order or the positive class differ"
    if certificate.separable is True:
        a = certificate.separator or ()
        holds = _integers(a) and separates(a, data.rows())
        return None if holds else "its plane does not have every sample on its own side"
    if certificate.separable is False:
        rows = [row for row, _ in certificate.witness or ()]
        weights = [weight for _, weight in certificate.witness or ()]
        holds = (
            _integers(rows + weights)
            and len(set(rows)) == len(rows)
            and all(0 <= row < data.n for row in rows)
            and cancels(weights, list(data.rows(rows)))
        )
        return None if holds else "its weights do not blend the two classes into one point"
    return "it is undecided"


def _integers(values: Any) -> bool:
    """Floats round and NumPy's integers wrap, so only Python's own will do."""
    return all(type(value) is int for value in values)


def _parse(content: bytes) -> Certificate:
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"a certificate may take at most {MAX_FILE_BYTES // 2**20} MiB")
    if content.count(b"[") + content.count(b"{") > MAX_CONTAINERS:
        raise ValueError(f"a certificate may hold at most {MAX_CONTAINERS:,} lists and objects")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise ValueError("not a reflin certificate: the JSON cannot be read") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("not a reflin certificate")
    version = _count(document, "version")
    if version > VERSION:
        raise ValueError(f"the certificate has version {version}; upgrade reflin to read it")

    samples, features = _count(document, "samples"), _count(document, "features")
    separable, digest = document.get("separable"), document.get("data_sha256")
    _expect(isinstance(separable, bool), "separable")
    _expect(isinstance(digest, str) and re.fullmatch("[0-9a-f]{64}", digest), "data_sha256")
    kind, other = ("separator", "witness") if separable else ("witness", "separator")
    entries: Any = document.get(kind)
    _expect(isinstance(entries, list) and entries and other not in document, kind)
    proof: Any
    if separable:
        _expect(len(entries) == features + 1, kind)
        proof = tuple(_integer(entry, kind) for entry in entries)
    else:
        _expect(all(isinstance(entry, list) and len(entry) == 2 for entry in entries), kind)
        _expect(all(type(row) is int and 0 <= row < samples for row, _ in entries), kind)
        proof = tuple((row, _integer(weight, kind)) for row, weight in entries)
    return Certificate(
        separable=separable,
        samples=samples,
        features=features,
        data_sha256=str(digest),
        **{kind: proof},
    )


def _count(document: dict[str, Any], field: str) -> int:
    value = document.get(field)
    _expect(type(value) is int and 1 <= value <= MAX_SAMPLES, field)
    return document[field]


def _integer(text: Any, field: str) -> int:
    _expect(isinstance(text, str) and _INTEGER.fullmatch(text), field)
    return int(text, 16)


def _expect(condition: Any, field: str) -> None:
    if not condition:
        raise ValueError(
            f'the certificate is damaged: "{field}" is missing, malformed or too large'
        )
