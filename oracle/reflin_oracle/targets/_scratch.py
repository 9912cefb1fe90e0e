"""A folder of copies for a source file to run in, so that it overwrites none of the user's."""

import contextlib
import os
import re
import shutil
import tempfile
from itertools import islice
from pathlib import Path

from . import _confine
from ._process import Child

MOST_FILES, MOST_BYTES = 1000, 2**28
FILE_NAME = r"""(?m)["']([^"'\n]*\w[^"'\n]*)(?=["'])|^\s*load +([\w./-]+)"""


class Scratch:
    """It mirrors the file system, and holds the files and folders that the source names."""

    def __init__(self, path: Path, text: str) -> None:
        self._holder = tempfile.TemporaryDirectory(prefix="reflin-", ignore_cleanup_errors=True)
        self.root, self._room = Path(self._holder.name).resolve(), MOST_BYTES
        self._folder = self._mirror(path.parent)
        self._folder.mkdir(parents=True, exist_ok=True)
        places = (self.root, Path("/dev"), Path("~/.cache").expanduser().resolve())
        self.writable = [str(place) for place in places if place.is_dir()]
        self.launcher = _confine.launcher(self.writable)
        words = set(re.findall(r"\w+", text))  # the files beside it that it uses name files too
        for file in path.parent.glob(f"*{path.suffix}"):
            if file.stem in words and file.is_file():
                text += "\n" + file.read_text("utf-8", "replace")
        names = {"".join(groups) for groups in re.findall(FILE_NAME, text)}
        for name in (x + end for x in names for end in ("", ".mat") if not os.path.isabs(x)):
            with contextlib.suppress(OSError, ValueError):  # most strings are no file's name
                if original := next(filter(Path.exists, (Path(name), path.parent / name)), None):
                    self._copy(original, self._mirror(path.parent / name))

    def _mirror(self, path: Path) -> Path:
        return self.root / os.path.normpath(path).lstrip(os.sep)

    def _copy(self, original: Path, place: Path) -> None:
        for file in [original, *islice(original.rglob("*"), MOST_FILES)]:
            copy = place / file.relative_to(original)
            (copy if file.is_dir() else copy.parent).mkdir(parents=True, exist_ok=True)
            if file.is_file() and file.stat().st_size <= self._room:
                self._room -= Path(shutil.copyfile(file, copy)).stat().st_size

    def child(self, command: list[str], memory: float, **settings: str) -> Child:
        environment = os.environ | settings | {"TMPDIR": str(self.root)}
        return Child([*self.launcher, *command], memory, cwd=self._folder, env=environment)

    def close(self) -> None:
        self._holder.cleanup()
