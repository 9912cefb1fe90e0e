import pytest

from reflin._io.layout import Layout
from reflin._io.read import read_table


@pytest.fixture
def read(tmp_path):
    def read(content, expected=None, **layout):
        path = tmp_path / "data.csv"  # the name says nothing about the content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Layout(**layout), expected=expected)

    return read
