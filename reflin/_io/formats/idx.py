"""IDX, the format of MNIST: a magic number, big-endian sizes, then the values."""

import math
import struct
from pathlib import Path

import numpy as np

from reflin._io.formats.source import Stream, format_of, open_data
from reflin._io.layout import Layout
from reflin._io.limits import check_shape

DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MAX_DIMENSIONS = 8
CHUNK_BYTES = 2**20


def read_idx(path: Path) -> np.ndarray:
    with open_data(path) as stream:
        return parse_idx(stream)


def parse_idx(stream: Stream) -> np.ndarray:
    dtype, shape = _header(stream)
    size = math.prod(shape) * dtype.itemsize
    check_shape(shape, dtype.itemsize)
    # Memory grows with what the file holds, not with what its header claims.
    body = bytearray()
    while len(body) <= size and (chunk := stream.read(CHUNK_BYTES)):
        body += chunk
    if len(body) != size:
        held = f"only {len(body) // (size // shape[0]):,}" if len(body) < size else "more"
        raise ValueError(f"the IDX header promises {shape[0]:,} items, but the file holds {held}")
    return np.frombuffer(body, dtype).astype(dtype.newbyteorder("="), copy=False).reshape(shape)


def _header(stream: Stream) -> tuple[np.dtype, tuple[int, ...]]:
    is_idx = format_of(stream, Layout()) == "idx"
    magic = stream.read(4)
    if not is_idx or len(magic) < 4 or magic[2] not in DTYPES:
        raise ValueError(f"not an IDX file: it starts with the bytes {magic.hex(' ')}")
    dimensions = magic[3]
    if not 1 <= dimensions <= MAX_DIMENSIONS:
        raise ValueError(f"the IDX header gives {dimensions} dimensions, not 1 to {MAX_DIMENSIONS}")
    sizes = stream.read(4 * dimensions)
    if len(sizes) < 4 * dimensions:
        raise ValueError("the IDX header is cut short")
    shape = struct.unpack(f">{dimensions}I", sizes)
    if 0 in shape:
        raise ValueError(f"the IDX header gives the empty shape {shape}")
    return np.dtype(DTYPES[magic[2]]), shape
