"""Small files for the tests of the readers and of the commands."""

import gzip
import struct

import numpy as np

IDX_CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}


def idx_bytes(array):
    header = struct.pack(f">3xB{array.ndim}I", array.ndim, *array.shape)
    body = array.astype(array.dtype.newbyteorder(">")).tobytes()
    return header[:2] + bytes([IDX_CODES[array.dtype.name]]) + header[3:] + body


def tiny_mnist(train=60, test=20):
    """Ten digits of 4 x 4 pixels, each a bright pixel of its own on noise, by IDX file name."""
    rng, arrays = np.random.default_rng(0), {}
    for prefix, count in (("train", train), ("t10k", test)):
        labels = (np.arange(count) % 10).astype(np.uint8)
        images = rng.integers(0, 30, (count, 16), dtype=np.uint8)
        images[np.arange(count), labels] = 255
        arrays[f"{prefix}-images-idx3-ubyte"] = images.reshape(count, 4, 4)
        arrays[f"{prefix}-labels-idx1-ubyte"] = labels
    return arrays


def write_mnist(folder, arrays, *, rename=str, zipped=False):
    folder.mkdir(exist_ok=True)
    for name, array in arrays.items():
        content = gzip.compress(idx_bytes(array)) if zipped else idx_bytes(array)
        (folder / (rename(name) + ".gz" * zipped)).write_bytes(content)
    return folder
