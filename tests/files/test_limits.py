"""Small files that claim, or unpack to, more than is allowed."""

import gzip
import io
import json
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import reflin
from files.test_arrays import npy_header, zipped
from reflin._cli import main
from reflin._io import limits
from reflin._io.table import labels


def parquet(rows):
    file, zeros = io.BytesIO(), pa.chunked_array([np.zeros(rows // 100, np.int8)] * 100)
    pq.write_table(pa.table({"x": zeros, "y": zeros}), file, row_group_size=rows)
    return file.getvalue()


def workbook():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/worksheets/sheet1.xml", b"<c><v>1</v></c>" * 10**6)
    return file.getvalue()


def sparse_arff():
    attributes = "".join(f"@attribute a{i} real\n" for i in range(1000))
    return f"@relation r\n{attributes}@data\n" + "{}\n" * 300_000


TOO_LARGE = {
    "blank lines": lambda: gzip.compress(b"1,a\n") + gzip.compress(b"\n" * 2**20) * 3000,
    "carriage returns": lambda: gzip.compress(b"1,a\r" * 2**20) * 300,
    "wide text": lambda: gzip.compress(b"1," * 2_000_000 + b"a\n") * 50,
    "one line": lambda: gzip.compress(b"1" * 2**20) * 2000,
    "tall npy": lambda: npy_header((30_000_000, 2)),
    "wide npz": lambda: zipped("X.npy", npy_header((2, 2_000_000))),
    "libsvm": lambda: "1 1:1\n2 2000000000:1\n",
    "parquet": lambda: parquet(20_000_100),
    "xlsx": workbook,
    "sparse arff": sparse_arff,
    "levels": lambda: "".join(f"n{i},{i % 2}\n" for i in range(1001)),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_file_past_a_limit_is_refused(read, name):
    with pytest.raises(ValueError, match="the limit is"):
        read(TOO_LARGE[name](), one_hot=True, header=False)


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_label_is_not_copied_for_every_row(read, monkeypatch):
    monkeypatch.setattr(labels, "BULKY_BYTES", 10**5)
    found = read("1,a\n" * 1000 + "2," + "b" * 200).labels
    assert (found.tolist(), found.nbytes) == (["a"] * 1000 + ["b" * 200], 8 * 1001)


def test_the_limit_holds_for_what_text_spreads_into(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10**5)
    with pytest.raises(ValueError, match="the limit is"):
        read("".join(f"n{i},{i % 2}\n" for i in range(200)), one_hot=True, features=("1",))


@pytest.mark.parametrize(
    "change", [{"weights": [[]] * 2_000_000}, {"classes": ["a" * 100_000, *map(str, range(900))]}]
)
def test_a_model_file_cannot_fill_the_memory(tmp_path, change):
    model = json.loads((Path(__file__).parents[1] / "formats/model-1.json").read_bytes())
    (path := tmp_path / "model.json").write_text(json.dumps(model | change))

    def load(load=reflin.load):
        with pytest.raises(ValueError, match="model"):
            load(path)

    assert peak_of(load) < 5 * path.stat().st_size


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("RESOURCE_EXHAUSTED: 8 GB")])
def test_running_out_of_memory_is_bad_input(monkeypatch, error):
    def exhausted(*arguments, **options):
        raise error

    monkeypatch.setattr("reflin._io.read.open_data", exhausted)
    result = CliRunner().invoke(main, ["certify", __file__])
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "not enough memory" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="signals as POSIX has them")
def test_sigterm_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "model.json").write_text("old")
    script = (
        "import os, sys; from reflin._io.atomic import write_text;"
        "os.fsync = lambda _: os.kill(os.getpid(), 15); write_text(sys.argv[1], 'new')"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -15
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
