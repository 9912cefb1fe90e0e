"""How much a data file may hold. Each is checked before the memory is taken."""

import math

MAX_BYTES = 2 * 2**30  # of one file once unpacked, and of the numbers that it spreads into
MAX_ROWS = 20_000_000
MAX_COLUMNS = 1_000_000
MAX_SPARSE_COLUMNS = 2**24


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"holds at least {size:,} bytes of data, and the limit is {MAX_BYTES / 2**30:g} GiB"
        )


def check_count(count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise ValueError(f"holds at least {count:,} {noun}, and the limit is {limit:,}")


def check_shape(shape: tuple[int, ...], item_size: int = 8) -> None:
    check_size(math.prod(shape) * max(item_size, 1))
    check_count(math.prod(shape[:1]), MAX_ROWS, "rows")
    check_count(math.prod(shape[1:]), MAX_COLUMNS, "columns")
