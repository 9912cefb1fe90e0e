import gzip
import io
import json
import struct
import zipfile
from importlib import resources

import numpy as np
import pytest

from files.builders import IDX_CODES, idx_bytes, tiny_mnist, write_mnist
from reflin._io.layout import Layout
from reflin._io.read import read_table
from reflin.datasets import _read_idx as read_idx

HARD = json.loads((resources.files("reflin_oracle") / "vectors/hard.json").read_bytes())
LOAD = {case["name"]: case for case in HARD if case["method"] == "load"}
X = np.array([[1.5, 2], [3, 4], [5, 6]])
Y = np.array(["a", "b", "a"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.gz"  # the name says nothing about the content


@pytest.mark.parametrize("name", ["file_csv_no_header", "file_csv_header", "file_csv_bom_crlf"])
def test_hard_csv_cases(path, name):
    path.write_bytes(bytes.fromhex(LOAD[name]["file_hex"]))
    table = read_table(path, Layout(label="1"))
    assert table.X.tolist() == LOAD[name]["X"]
    assert [{5: 1, 8: -1}[digit] for digit in table.labels] == LOAD[name]["y"]


@pytest.mark.parametrize("name", ["file_idx_plain", "file_idx_gzip"])
def test_hard_idx_cases(path, name):
    path.write_bytes(bytes.fromhex(LOAD[name]["file_hex"]))
    assert read_idx(path).reshape(2, -1).tolist() == LOAD[name]["X"]


@pytest.mark.parametrize("dtype", IDX_CODES)
def test_idx_of_every_type(path, dtype):
    array = np.arange(-6, 6).reshape(2, 3, 2).astype(dtype)
    path.write_bytes(idx_bytes(array))
    np.testing.assert_array_equal(read_idx(path), array, strict=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes.fromhex(LOAD["file_idx_truncated"]["file_hex"]), "cut short.*promises"),
        (bytes.fromhex(LOAD["file_idx_html"]["file_hex"]), "HTML"),
        (b"\0\0\x08\x02" + struct.pack(">2I", 10**6, 10**6), "limit is 2 GiB"),
        (b"\0\0\x08\x01\0\0\0\x01ab", "promises 1 bytes, and it holds 2"),
        (b"\0\0\x08\x02\0\0\0\x01", "header is cut short"),
        (b"\0\0\x08\x02\xff\xff\xff\xff\0\0\0\0", "impossible shape"),
        (b"\0\0\x08\x00", "impossible shape"),
        (b"\0\0\x0a\x01\0\0\0\x01a", "not an IDX file"),
        (b"\0\0\x08", "not an IDX file"),
        (b"\x1f\x8b", "damaged"),
        (gzip.compress(idx_bytes(X), mtime=0)[:-5] + b"\0" * 5, "damaged"),
    ],
)
def test_bad_idx(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_idx(path)


def test_idx_labels_are_found_beside_the_images_or_named(tmp_path):
    arrays = tiny_mnist()
    images = write_mnist(tmp_path, arrays) / "train-images-idx3-ubyte"
    table = read_table(images, Layout(classes=("3", "4"), drop=("1",)))
    assert table.labels.tolist() == [3, 4] * 6
    assert table.X[0].tolist() == arrays[images.name][3].ravel()[1:].tolist()
    with pytest.raises(ValueError, match="60 samples but 20 labels"):
        read_table(images, Layout(label_file=tmp_path / "t10k-labels-idx1-ubyte"))
    with pytest.raises(ValueError, match="--label-file"):
        read_table(images.rename(tmp_path / "alone"), Layout())


def archive(**arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def zipped(name, content):
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as file:
        file.writestr(name, content)
    return result.getvalue()


def npy_header(shape):
    content = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content, header)
    return content.getvalue()


@pytest.mark.parametrize(
    ("arrays", "label"),
    [
        ({"X": X, "y": Y}, None),
        ({"X": X, "y": Y[:, None], "other": X}, None),
        ({"data": np.asfortranarray(X), "target": Y.astype("S")}, None),
        ({"x_train": X, "y_train": Y, "x_test": X[:1], "y_test": Y[:1]}, "y_train"),
        ({"X_test": -X, "y_test": Y[::-1], "X_train": X, "y_train": Y}, None),
        ({"trainX": -X, "trainY": Y, "testX": X, "testY": Y}, "testY"),
        ({"X": -X, "Xval": X, "yval": Y}, None),
        ({"data": X, "target": Y, "target_names": Y[:2], "feature_names": Y[:2]}, None),
        ({"points": X, "kinds": Y}, None),
        ({"X": X.T, "Y": Y[None]}, None),
    ],
)
def test_npz(path, arrays, label):
    path.write_bytes(archive(**arrays))
    table = read_table(path, Layout(label=label))
    assert (table.X.tolist(), table.labels.tolist()) == (X.tolist(), Y.tolist())


def test_one_array_is_a_table_and_a_matrix_of_labels_is_one_hot(read):
    for arrays in {"arr_0": np.c_[X, [2, 0, 2]]}, {"X": X, "y": np.eye(3)[[2, 0, 2]]}:
        table = read(archive(**arrays))
        assert (table.X.tolist(), table.labels.tolist()) == (X.tolist(), [2, 0, 2])


def test_features_names_the_array_of_samples(read):
    content = archive(raw=-X, scaled=X, y=Y)
    with pytest.raises(ValueError, match=r"--features.*'raw', 'scaled'"):
        read(content)
    assert read(content, features=("scaled", "2")).X.tolist() == X[:, 1:].tolist()
    with pytest.raises(ValueError, match="no array of labels"):
        read(archive(X=-X, Xval=X, yval=Y), features=("X",))


BAD_NPZ = {
    "3 samples but 2 labels": archive(X=X, y=Y[:2]),
    "row 2, column 2: the value is missing": archive(X=np.where(X == 4, np.nan, X), y=Y),
    "Python objects": archive(X=X, y=Y.astype(object)),
    "real numbers": archive(X=X + 1j, y=Y),
    "one column": archive(X=X, y=X),
    "no array of labels": archive(X=X),
    "--label": archive(X=X, a=Y, b=Y),
    "damaged": archive(X=X, y=Y)[:-30],
    "spreadsheet as CSV": zipped("content.xml", b""),
    "limit is 2 GiB": zipped("X.npy", npy_header((10**6, 10**6))),
    "cut short": npy_header((1,)),
    "promises 8 bytes, and it holds": (npy_header((1,)) + bytes(8)) * 2,  # np.save, called twice
}


@pytest.mark.parametrize("message", BAD_NPZ)
def test_bad_npz(path, message):
    path.write_bytes(BAD_NPZ[message])
    with pytest.raises(ValueError, match=message):
        read_table(path, Layout())
