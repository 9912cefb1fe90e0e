"""Apache Parquet, read by Arrow."""

import re
from decimal import Decimal
from typing import Any

import numpy as np

from reflin._io.formats.source import Stream, damage_reported, library
from reflin._io.layout import Request
from reflin._io.limits import check_shape, check_size
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded, texts_of
from reflin._io.table.columns import Columns


def parse_parquet(stream: Stream, request: Request) -> Cells:
    arrow, parquet = library("pyarrow", "parquet"), library("pyarrow.parquet", "parquet")
    with damage_reported("Parquet file"):
        file = parquet.ParquetFile(stream)
        schema, count = file.schema_arrow, file.metadata.num_rows
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        size = sum(group.total_byte_size for group in groups)
        pandas = schema.pandas_metadata or {"index_columns": [], "columns": []}
        index = [i for i, name in enumerate(schema.names) if name in pandas["index_columns"]]
        categorical = {x["field_name"] for x in pandas["columns"] if "categ" in x["pandas_type"]}
        flat = {field.name for field in schema if not arrow.types.is_nested(field.type)}
        # As a dictionary, a long text that many rows repeat is held once. Deltas cannot be one.
        chunks = (group.column(i) for group in groups for i in range(group.num_columns))
        deltas = {x.path_in_schema for x in chunks if "DELTA" in "".join(x.encodings)}
        file = parquet.ParquetFile(stream, read_dictionary=list(flat - deltas))
    if not count:
        raise ValueError("there are no samples")
    check_size(size)
    check_shape((count, len(schema)))
    cells = Cells(Columns(len(schema), schema.names, index), request)

    def read(column: int) -> Any:
        field = schema.field(column)
        if field.name not in flat:
            title = cells.columns.title(column)
            raise ValueError(f"{title} holds {field.type}; leave it out with --drop {column + 1}")
        with damage_reported("Parquet file"):
            return file.read([field.name], use_threads=False).unify_dictionaries().column(0)

    def coded(values: Any) -> Coded:
        with damage_reported("Parquet file"):
            values = values.dictionary_encode().combine_chunks()
            texts = texts_of(values.dictionary.tolist())
            codes = values.indices.cast("int32").fill_null(len(texts)).to_numpy()
        return Coded([*texts, ""], codes).take()

    features, unrounded = [], {}
    for feature, column in enumerate(cells.features):
        values, kinds = read(column), arrow.types
        is_long = kinds.is_integer(values.type) and (abs(values.to_numpy() * 1.0) >= 2**53).any()
        if request.exact and (is_long or kinds.is_decimal(values.type)):
            unrounded[feature] = coded(values.cast("string"))
        if kinds.is_integer(values.type) and not values.null_count:
            features.append(values.to_numpy())
        elif kinds.is_decimal(values.type):  # by way of text, which rounds correctly
            features.append(values.cast("string").cast("float64").to_numpy())
        elif re.match("u?int|bool|null|half|float|double", str(values.type)):
            features.append(values.cast("float64", safe=False).to_numpy())
        else:
            features.append(np.full(count, np.nan))
            cells.words[feature] = coded(values)
    if unrounded:  # the floats beside them count at their binary values
        parts = [
            unrounded.get(k) or Coded.of(np.array([str(Decimal(x)) for x in column.tolist()]))
            for k, column in enumerate(features)
        ]
        texts, codes = Coded.join(parts)
        cells.written = Coded(texts, codes.reshape(len(parts), count).T)
    cells.X, cells.rows = np.column_stack(features), np.arange(1, count + 1)
    cells.labels = None if cells.label is None else coded(read(cells.label))
    cells.categorical = {k for k, i in enumerate(cells.features) if schema.names[i] in categorical}
    return cells
