"""LIBSVM's lines of `label index:value ...`, parsed by scikit-learn and kept sparse."""

import io
import re
from array import array
from decimal import Decimal
from typing import Any

import numpy as np

from reflin._io import limits
from reflin._io.formats.arrays import from_arrays
from reflin._io.formats.rows import read_lines
from reflin._io.formats.source import Stream, library
from reflin._io.layout import Expected, Request
from reflin._io.table.cells import Cells
from reflin._io.table.columns import either

VALUE = re.compile(rb"#.*|\d:([-+.\deE]+)")


def parse_libsvm(stream: Stream, request: Request) -> Cells:
    datasets = library("sklearn.datasets", "sklearn")
    if request.label is not None:
        raise ValueError("--label does not go with LIBSVM, whose label starts each line")
    numbers, content = array("i"), io.BytesIO()
    for number, text in read_lines(stream, request):
        if not text.lstrip().startswith("#"):
            numbers.append(number)
            content.write(text.encode())
    content.seek(0)
    try:
        X, labels = datasets.load_svmlight_file(content, zero_based=True)
    except (ValueError, OverflowError, IndexError) as error:
        line = numbers[content.getvalue().count(b"\n", 0, content.tell() - 1)]
        raise ValueError(
            f"line {line} is not LIBSVM's one number and then rising index:value pairs ({error})"
        ) from None
    limits.check_count(X.shape[1], limits.MAX_SPARSE_COLUMNS, "columns")
    values = {x.decode() for x in VALUE.findall(content.getvalue() if request.exact else b"") if x}
    if len({*map(Decimal, values)}) > len({*map(float, values)}):
        raise ValueError("some numbers differ only past the digits of a float. Save them as CSV")

    first = int(X.indices.min(initial=1) > 0)
    if expected := request.expected:
        is_libsvm = expected.reading.first_index is not None
        width = (is_libsvm and expected.reading.width) or expected.column_count + len(request.drop)
        first = _base(X, width, expected) if request.first_index is None else request.first_index
        unseen = int(np.count_nonzero((X.indices < first) | (X.indices >= first + width)))
        if unseen and not is_libsvm:
            raise ValueError(f"the model takes only the indices {first} to {first + width - 1}")
        if unseen:
            request.notes.append(f"Values left out, at indices that training never saw: {unseen:,}")
        if not (expected.needs_labels or request.classes or np.ptp(labels)):
            labels = None  # each line must start with something
        X.resize((X.shape[0], first + width))
    cells = from_arrays(X[:, first:], request, labels, "the start of each line")
    cells.rows, cells.unit, cells.first_index = np.frombuffer(numbers, np.intc), "line", first
    return cells


def _base(X: Any, width: int, expected: Expected) -> int:
    """The index of the model's first feature. LIBSVM counts from 1, and scikit-learn from 0."""
    trained = expected.reading.first_index
    shown = 0 if X.indices.min(initial=1) == 0 else 1 if X.shape[1] == width + 1 else None
    if len(bases := {trained, shown} - {None}) == 1:
        return bases.pop() or 0
    evidence = f"the file seems to count from {shown}, and the training file did from {trained}"
    if not bases:
        evidence = f"the indices of {width} features could count from 0 or from 1"
    flags = {f"the model's first feature is index {i} here": f"--first-index {i}" for i in (0, 1)}
    raise ValueError(either(evidence, flags))
