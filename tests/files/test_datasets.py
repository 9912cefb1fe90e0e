import functools
import hashlib
import socket
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from files.builders import tiny_mnist, write_mnist
from reflin._io import cache
from reflin.datasets import mnist

ARRAYS = tiny_mnist()


def assert_is_tiny_mnist(dataset):
    for loaded, written in zip(dataset, ARRAYS.values(), strict=False):
        np.testing.assert_array_equal(loaded, written.reshape(loaded.shape))
    assert dataset.train_images.dtype == np.uint8
    assert dataset.train_images.shape == (60, 16)


def test_the_packaged_digits_need_no_download():
    dataset = mnist()
    assert np.bincount(dataset.train_labels)[[5, 8]].tolist() == [5421, 5851]
    assert np.bincount(dataset.test_labels)[[5, 8]].tolist() == [892, 974]
    assert (dataset.positive, mnist("8v5").positive) == (5, 8)


def test_the_packaged_digits_and_the_checksums_are_mnist(data_dir):
    for packaged, original in zip(mnist(), mnist(data=data_dir / "mnist"), strict=True):
        np.testing.assert_array_equal(packaged, original, strict=True)
    for name, checksum in cache.SHA256.items():
        assert hashlib.sha256((data_dir / "mnist" / name).read_bytes()).hexdigest() == checksum


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("mark", ["-idx", ".idx"])
def test_either_spelling_of_the_names(tmp_path, mark, zipped):
    write_mnist(tmp_path, ARRAYS, rename=lambda name: name.replace("-idx", mark), zipped=zipped)
    (tmp_path / "train-images-idx3-ubyte.d").mkdir()
    assert_is_tiny_mnist(mnist("digits", data=tmp_path))


@pytest.mark.parametrize(
    "header", ["", *("label," + ",".join(f"{name}{i}" for i in range(16)) for name in ("1x", ""))]
)
def test_mnist_as_csv(tmp_path, header):
    for split, prefix in (("train", "train"), ("test", "t10k")):
        pixels = ARRAYS[f"{prefix}-images-idx3-ubyte"].reshape(-1, 16)
        table = np.column_stack([ARRAYS[f"{prefix}-labels-idx1-ubyte"], pixels])
        np.savetxt(tmp_path / f"mnist_{split}.csv", table, "%d", ",", header=header, comments="")
    assert_is_tiny_mnist(mnist("digits", data=tmp_path))


def test_tasks(tmp_path):
    write_mnist(tmp_path, ARRAYS)
    pair, halves = mnist("7v2", data=tmp_path), mnist("ge5", data=tmp_path)
    assert (pair.test_labels.tolist(), pair.positive) == ([2, 7, 2, 7], 7)
    assert pair.test_images.argmax(axis=1).tolist() == [2, 7, 2, 7]
    assert (halves.test_labels[:10].tolist(), halves.positive) == ([0] * 5 + [1] * 5, 1)


@pytest.mark.parametrize("task", ["5v5", "10v1", "all", ""])
def test_unknown_tasks(task):
    with pytest.raises(ValueError, match="two different digits"):
        mnist(task)


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("train-labels-idx1-ubyte", np.zeros(59, np.uint8), "60 images, but .* 59 labels"),
        ("train-labels-idx1-ubyte", np.full(60, 10, np.uint8), "from 0 to 9"),
        ("train-labels-idx1-ubyte", np.zeros(60, np.uint8), "no training image has the label 5"),
        ("train-images-idx3-ubyte", np.zeros(60, np.uint8), "expected images"),
        ("t10k-images-idx3-ubyte", np.zeros((20, 3, 3), np.uint8), "16 pixels, test images 9"),
    ],
)
def test_files_that_do_not_belong_together(tmp_path, name, array, message):
    with pytest.raises(ValueError, match=message):
        mnist(data=write_mnist(tmp_path, ARRAYS | {name: array}))


def test_a_folder_without_mnist_says_what_it_should_hold(tmp_path):
    with pytest.raises(ValueError, match=r"train-images-idx3-ubyte.*mnist_train\.csv"):
        mnist(data=tmp_path)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves tiny MNIST under /good/, and error pages with the same names under /bad/."""
    (tmp_path / "bad").mkdir()
    checksums, requests = {}, []
    for path in write_mnist(tmp_path / "good", ARRAYS, zipped=True).iterdir():
        checksums[path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
        (tmp_path / "bad" / path.name).write_text("<html>403</html>")
    monkeypatch.setattr(cache, "SHA256", checksums)

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()

        def use(*folders):
            urls = [f"http://127.0.0.1:{http.server_port}/{folder}/" for folder in folders]
            monkeypatch.setattr(cache, "MIRRORS", urls)
            return requests

        yield use
        http.shutdown()


def test_mnist_downloads_once_and_again_only_what_is_damaged(server, tmp_path):
    requests = server("good")
    assert_is_tiny_mnist(mnist("digits"))
    assert_is_tiny_mnist(mnist("digits"))
    assert len(requests) == 4
    (tmp_path / "cache/mnist/t10k-labels-idx1-ubyte.gz").write_bytes(b"damaged")
    assert_is_tiny_mnist(mnist("digits"))
    assert requests[4:] == ["/good/t10k-labels-idx1-ubyte.gz"]


def test_a_failing_mirror_gives_way_to_the_next(server):
    server("missing", "bad", "good")
    assert_is_tiny_mnist(mnist("digits"))


def test_a_wrong_download_is_not_kept(server, tmp_path):
    server("bad")
    with pytest.raises(OSError, match="wrong checksum"):
        mnist("digits")
    assert not list((tmp_path / "cache/mnist").iterdir())


def test_without_a_network_the_message_says_what_to_do(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # held, but not listening
        monkeypatch.setattr(cache, "MIRRORS", [f"http://127.0.0.1:{deaf.getsockname()[1]}/"])
        with pytest.raises(OSError, match=r"could not download.*--data FOLDER.*5v8"):
            mnist("ge5")
