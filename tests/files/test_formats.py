"""One table in every format, from that format's own writer."""

import bz2
import decimal
import gzip
import io
import lzma
import os
import pickle
import re
import sys
import tarfile
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

from reflin._core.reading import Reading
from reflin._io.formats import source
from reflin._io.layout import Expected, Layout
from reflin._io.read import read_table

SAMPLES = Path(__file__).with_name("samples")
X = [[3.5, 1.25], [4.5, 0], [3, 1], [6, 2.5], [4.5, 0.1], [7, 2]]
SOILS, NUMBERS = ["clay"] * 3 + ["wet sand"] * 3, [1, 1, 1, 2, 2, 2]
FRAME = pd.DataFrame(X, columns=["height", "girth"]).assign(soil=SOILS)
NAMES = ("height", "girth")


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def libsvm(X, zero_based):
    return written(lambda file: dump_svmlight_file(X, NUMBERS, file, zero_based=zero_based))


def sample(name):
    return (SAMPLES / name).read_bytes()


def dense(table):
    return (table.X.toarray() if scipy.sparse.issparse(table.X) else table.X).tolist()


NAMED = {
    **{path.name: path.read_bytes() for path in sorted(SAMPLES.glob("r-table*"))},
    **{name: sample(name) for name in ("r.arff", "weka-sparse.arff")},
    "csv": FRAME.to_csv(index=False).encode(),
    "parquet": written(FRAME.to_parquet),
    "parquet with an index": written(FRAME.set_axis([9, 2, 7, 4, 1, 3]).to_parquet),
    "parquet in groups": written(FRAME.astype({"soil": "category"}).to_parquet, row_group_size=2),
    "parquet of deltas": written(
        FRAME.to_parquet, use_dictionary=False, column_encoding={"soil": "DELTA_BYTE_ARRAY"}
    ),
    "openpyxl": written(FRAME.to_excel, index=False, engine="openpyxl"),
    "xlsxwriter": written(FRAME.to_excel, index=False, engine="xlsxwriter", startrow=2, startcol=1),
}
UNNAMED = {
    "octave-v6.mat": (sample("octave-v6.mat"), NUMBERS),
    "octave-matrix.mat": (sample("octave-matrix.mat"), NUMBERS),
    "octave-sparse.mat": (sample("octave-sparse.mat"), NUMBERS),
    "octave-cells.mat": (sample("octave-cells.mat"), SOILS),
    "octave-chars.mat": (sample("octave-chars.mat"), SOILS),
    "savemat": (written(scipy.io.savemat, {"X": X, "y": NUMBERS}), NUMBERS),
    "weka.libsvm": (sample("weka.libsvm"), [0, 0, 0, 1, 1, 1]),
    "libsvm from 0": (libsvm(X, zero_based=True), NUMBERS),
    "libsvm on Windows": (
        b"\xef\xbb\xbf# note\n" + libsvm(X, False).replace(b"\n", b"\r\n"),
        NUMBERS,
    ),
    "npy": (written(np.save, np.asfortranarray(np.c_[X, NUMBERS])), NUMBERS),
    "npz": (written(np.savez_compressed, X=X, y=SOILS), SOILS),
}
FILES = {name: (content, SOILS) for name, content in NAMED.items()} | UNNAMED


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(read, name, pack):
    content, labels = FILES[name]
    table = read(pack(content))
    assert (dense(table), table.labels.tolist()) == (X, labels)
    assert table.feature_names == (NAMES if name in NAMED else None)


@pytest.mark.parametrize("name", FILES)
def test_the_flags_work_on_every_format(read, name):
    content, labels = FILES[name]
    table = read(content, drop=("height" if name in NAMED else "1",), classes=(str(labels[-1]),))
    assert (dense(table), table.skipped["other_class_rows"]) == ([[2.5], [0.1], [2]], 3)


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gets_one_line_and_no_crash(read, name):
    content, rng = FILES[name][0], np.random.default_rng(0)
    for cut in rng.integers(8, len(content), 6):
        try:
            table = read(content[:cut])
        except ValueError as error:
            assert "\n" not in str(error)  # noqa: PT017
        else:
            assert len(table.rows) <= len(X)


@pytest.mark.skipif(os.name != "posix", reason="named pipes")
@pytest.mark.parametrize("name", ["csv", "parquet", "openpyxl", "savemat", "npy"])
def test_a_pipe_is_read_like_a_file(tmp_path, name):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(FILES[name][0])]).start()
    assert dense(read_table(pipe, Layout())) == X


def tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.add(SAMPLES / "r.arff", "r.arff")


BINARY = {
    "pickle": pickle.dumps(FRAME),
    "feather": written(FRAME.to_feather),
    "stata": written(FRAME.to_stata),
    "raw floats": np.array(X).tobytes(),
    "mat 4": written(scipy.io.savemat, {"X": X}, format="4"),
    "zipped csv": written(FRAME.to_csv, compression={"method": "zip", "archive_name": "a.csv"}),
    "zstd": pa.compress(NAMED["csv"], "zstd", asbytes=True),
    "tar": written(tar),
    "noise": np.random.default_rng(0).bytes(500),
}


@pytest.mark.parametrize("name", BINARY)
def test_another_binary_file_is_refused_as_one(read, name):
    with pytest.raises(ValueError, match="binary file") as caught:
        read(BINARY[name])
    assert "--encoding" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("parquet", "pyarrow", "parquet"),
        ("openpyxl", "openpyxl", "xlsx"),
        ("weka.libsvm", "sklearn.datasets", "sklearn"),
    ],
)
def test_a_missing_library_names_its_extra(read, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=rf'pip install "\.\[{extra}\]"'):
        read(FILES[name][0])


ARFF = """% A comment
@RELATION\ttwo words
@ATTRIBUTE\t'a count'\tINTEGER [0, 9]
@attribute day date "yyyy-MM-dd"
@attribute grade{1, 2, 3} % a remark
@attribute class {été, '?'}
@DATA
1.5, 2024-01-01, 3, été
% another
2,2024-01-02,1,été
?,2024-01-03,1,été
{}
"""


def test_arff_as_people_write_it(read):
    table = read(ARFF, drop=("day",), drop_missing=True, one_hot=True)
    assert table.feature_names == ("a count", "grade=1", "grade=3")
    assert table.X.tolist() == [[1.5, 0, 1], [2, 1, 0], [0, 1, 0]]
    assert (table.rows.tolist(), table.skipped["incomplete_rows"]) == ([8, 10, 12], 1)
    graded = ARFF.replace("?,2024-01-03,1", "1,x,2")
    with pytest.raises(ValueError, match=r"'grade'.*--one-hot.*--features 1,3$"):
        read(graded, drop=("day",))
    assert read(graded, features=("1", "3")).X[:, 1].tolist() == [3, 1, 2, 1]
    with pytest.raises(ValueError, match=r"line 10 of the ARFF file.*does not list"):
        read(ARFF.replace("02,1", "02,4"), drop=("day",))


def test_arff_without_its_declarations_is_delimited_text(read):
    content = b"@relation r\n@attribute x real\n@attribute y real\n@data\n1,0\n2,1\n"
    table = read(content, ignore_lines=(range(1, 5),))
    assert (table.X.tolist(), table.feature_names) == ([[1], [2]], None)


def test_libsvm_counts_its_indices_as_the_training_file_did(read):
    def scored(content, trained, **layout):
        reading = Reading(width=4 if trained is None else 3, first_index=trained)
        facts = {"feature_count": 3, "feature_names": None, "classes": np.array([1, 2])}
        table = read(content, Expected(**facts, needs_labels=False, reading=reading), **layout)
        return dense(table), " ".join(table.notes)

    assert read("1 0:1 2:1\n2 1:1\n").reading.first_index == 0
    assert scored("0 1:5\n", 0) == ([[0, 5, 0]], "")
    assert scored("0\n0 1:5\n", 1) == ([[0, 0, 0], [5, 0, 0]], "")
    assert scored("0 3:5\n", None) == ([[0, 0, 5]], "")
    for content, trained in ("0 1:5\n", None), ("0 0:1 1:5\n", 1), ("0 1:5 3:1\n", 0):
        with pytest.raises(ValueError, match=r"--first-index 0.*--first-index 1"):
            scored(content, trained)
    assert scored("0 0:1 1:5\n", 1, first_index=0) == ([[1, 5, 0]], "")
    rows, note = scored("0 1:5 9:1\n", 1)
    assert (rows, note.endswith("training never saw: 1")) == ([[5, 0, 0]], True)
    with pytest.raises(ValueError, match="only the indices 0 to 2"):
        scored("0 0:5 9:1\n", None)
    with pytest.raises(ValueError, match="line 4 is not LIBSVM's"):
        read("1 1:1\n\n2 2:1\n1 3:1 2:1\n2 1:1\n")


def test_parquet_of_every_type(read):
    columns = {
        "flag": [True, False, True],
        "price": [decimal.Decimal("0.10"), decimal.Decimal("2.30"), decimal.Decimal("1.00")],
        "count": [7, 8, None],
        "town": ["Bern", "Oslo", "Bern"],
        "tags": [[1], [2, 3], []],
        "class": [b"a", b"b", None],
    }
    content = written(lambda file: pq.write_table(pa.table(columns), file))
    table = read(content, drop=("tags",), one_hot=True, drop_missing=True)
    assert table.X.tolist() == [[1, 0.1, 7, 1, 0], [0, 2.3, 8, 0, 1]]
    assert table.labels.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match=r"'town'.*--one-hot"):
        read(content, drop=("tags",))
    with pytest.raises(ValueError, match=r"'tags'.*--drop 5"):
        read(content, one_hot=True)


def test_a_workbook_of_several_sheets(read):
    def book(file):
        with pd.ExcelWriter(file) as writer:
            pd.DataFrame().to_excel(writer, sheet_name="empty")
            FRAME.to_excel(writer, sheet_name="all", index=False)
            FRAME[2:4].to_excel(writer, sheet_name="few", index=False)

    with pytest.raises(ValueError, match="'all', 'few' with --sheet"):
        read(written(book))
    assert dense(read(written(book), sheet="few")) == X[2:4]


def workbook(fill):
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        writer.book.add_worksheet("about").write_column(0, 0, ["Trees of the north wood", 2024])
        FRAME.to_excel(writer, sheet_name="trees", index=False, startrow=1)
        fill(writer.sheets["trees"])
    return file.getvalue()


def test_merged_labels_a_title_and_a_sheet_of_notes(read):
    def merge(sheet):
        for cells, text in ("A1:C1", "Trees"), ("C3:C5", "clay"), ("C6:C8", "wet sand"):
            sheet.merge_range(cells, text, None)

    table = read(workbook(merge))
    assert (dense(table), table.labels.tolist(), table.feature_names) == (X, SOILS, NAMES)


def test_a_decimal_comma_typed_as_text_takes_its_flag(read):
    content = workbook(lambda sheet: sheet.write_string("B3", "1,25"))
    with pytest.raises(ValueError, match="--decimal-comma"):
        read(content)
    assert dense(read(content, decimal_comma=True)) == X


def test_a_formula_counts_only_once_it_is_calculated(read):
    assert dense(read(workbook(lambda sheet: sheet.write_formula("B3", "=5/4", None, 1.25)))) == X
    stale = workbook(lambda sheet: sheet.write_formula("B3", "=5/4"))
    empty = written(FRAME.assign(girth="=5/4").to_excel, index=False, engine="openpyxl")
    for content in (stale, empty):
        with pytest.raises(ValueError, match=r"column 2 \('girth'\): a formula was never calc"):
            read(content)
        assert dense(read(content, drop=("girth",))) == [row[:1] for row in X]


@pytest.mark.parametrize("version", [b"7.0", b"7.3"])
def test_matlabs_hdf5_is_named_as_the_cause(read, version):
    with pytest.raises(ValueError, match=r"HDF5.*-v7"):
        read((b"MATLAB " + version + b" MAT-file").ljust(512, b"\0") + b"\x89HDF")


def test_no_pattern_needs_the_possessive_repeats_that_python_3_11_2_mismatches():
    assert not any(re.search(rb"[*+?]\+", pattern) for pattern in source.TEXT_FORMATS)


LABEL_FILES = {
    "lines": ("\n".join(SOILS).encode(), SOILS),
    "one line": (b"1 1 1 2 2 2\n", NUMBERS),
    "savetxt": (written(np.savetxt, NUMBERS), NUMBERS),
    "npy": (written(np.save, SOILS), SOILS),
    "pandas": (FRAME.soil.to_csv(index=False).encode(), SOILS),
    "pandas with an index": (pd.Series(NUMBERS).to_csv().encode(), NUMBERS),
    "write.csv": (sample("r-labels.csv"), SOILS),
    "write.table": (sample("r-labels.txt"), SOILS),
}
SAMPLE_FILES = [FRAME[[*NAMES]].to_csv(index=False), written(np.save, X), written(np.savetxt, X)]


@pytest.mark.parametrize("samples", SAMPLE_FILES, ids=["csv", "npy", "savetxt"])
@pytest.mark.parametrize("name", LABEL_FILES)
def test_labels_in_a_file_of_their_own(read, tmp_path, samples, name):
    content, labels = LABEL_FILES[name]
    (path := tmp_path / "labels").write_bytes(content)
    table = read(samples, label_file=path)
    assert (dense(table), table.labels.tolist()) == (X, labels)
    assert dense(read(samples, label_file=path, classes=(str(labels[-1]),))) == X[3:]


def test_a_label_file_must_be_in_step_with_the_samples(read, tmp_path):
    def labelled(text, **layout):
        (path := tmp_path / "labels").write_text(text)
        return read(SAMPLE_FILES[0], label_file=path, **layout)

    with pytest.raises(ValueError, match="6 samples but 7 labels"):
        labelled("a\na\na\na\nb\nb\nb\n")
    with pytest.raises(ValueError, match="If that is a header"):
        labelled("soil\na\na\nb\nb\nb\n")
    assert labelled(FRAME.rename(columns={"soil": "Label"}).to_csv()).labels.tolist() == SOILS
    with pytest.raises(ValueError, match="--label"):
        labelled(FRAME.to_csv())
    assert labelled(FRAME.to_csv(), label="soil").labels.tolist() == SOILS
