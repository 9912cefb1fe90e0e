"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace `path` with `content`. On any failure an existing file stays as it was."""
    if os.path.exists(path) and not os.path.isfile(path):
        Path(path).write_bytes(content)  # a pipe or a device must not be replaced
        return
    target = Path(os.path.realpath(path))  # a link keeps pointing at its file
    draft = target.with_name(f".reflin-{secrets.token_hex(8)}.tmp")
    try:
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
