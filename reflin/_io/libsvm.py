"""LIBSVM's lines of `label index:value ...`, parsed by scikit-learn and kept sparse."""

import io
from array import array
from dataclasses import replace

import numpy as np

from reflin._io import limits
from reflin._io.arrays import from_arrays
from reflin._io.cells import Cells
from reflin._io.layout import Expected, Layout
from reflin._io.rows import Lines
from reflin._io.source import Stream, library


def parse_libsvm(stream: Stream, layout: Layout, expected: Expected | None) -> Cells:
    datasets = library("sklearn.datasets", "sklearn")
    if layout.label is not None and not layout.label_file:
        raise ValueError("--label does not go with LIBSVM, whose label starts each line")
    lines, numbers, content = Lines(stream, layout), array("i"), io.BytesIO()
    for number, text in lines:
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

    # LIBSVM counts from 1, and scikit-learn from 0. One file may not show which.
    first, warnings = int(X.indices.min(initial=1) > 0), []
    if expected:
        width = expected.reading.width or expected.column_count + len(layout.drop)
        if expected.reading.first_index is not None:
            first = expected.reading.first_index
        elif first and X.shape[1] <= width:
            warnings.append(
                f"neither index 0 nor {width} is used, and the model was not fitted on LIBSVM. "
                "Indices are taken to count from 1; if they count from 0, add 0:0 to a line"
            )
        if unseen := np.count_nonzero((X.indices < first) | (X.indices >= first + width)):
            warnings.append(
                f"the model has the indices {first} to {first + width - 1}; "
                f"{unseen:,} of the file's values have others, and are left out"
            )
        if len(found := set(labels.tolist())) > 1 and found <= set(expected.classes.tolist()):
            expected = replace(expected, needs_labels=True)  # they are no mere placeholders
        X.resize((X.shape[0], first + width))
    cells = from_arrays(X[:, first:], labels, "the start of each line", layout, expected)
    cells.rows, cells.unit, cells.first_index = np.frombuffer(numbers, np.intc), "line", first
    cells.blank_rows, cells.ignored_lines, cells.warnings = lines.blank, lines.ignored, warnings
    return cells
