"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace `path` with `content`. On any failure an existing file stays as it was."""
    if os.path.exists(path) and not os.path.isfile(path):
        Path(path).write_bytes(content)  # a pipe or a device must not be replaced
        return
    target = Path(os.path.realpath(path))  # a link keeps pointing at its file
    draft = target.with_name(f".reflin-{secrets.token_hex(8)}.tmp")
    try:
        with _removed_if_ended(draft):
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    write_bytes(path, text.encode())


@contextmanager
def _removed_if_ended(draft: Path) -> Iterator[None]:
    """By default these signals end Python at once, and no `finally` runs."""

    def end(number: int, frame: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    ending = [x for x in signal.Signals if x.name in ("SIGTERM", "SIGHUP") and is_main]
    unhandled = [number for number in ending if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, end)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
