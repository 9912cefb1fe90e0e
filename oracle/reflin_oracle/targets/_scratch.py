"""A folder of copies for a source file to run in, so that it overwrites none of the user's."""

import contextlib
import os
import re
import shutil
import tempfile
from itertools import islice
from pathlib import Path

from ._text import QUOTED

MOST_FILES, MOST_BYTES = 1000, 2**28


class Scratch:
    """It mirrors the file system, and holds the files and folders that the source names."""

    def __init__(self, path: Path, source: str) -> None:
        self._holder = tempfile.TemporaryDirectory(prefix="reflin-", ignore_cleanup_errors=True)
        self.root, self._room = Path(self._holder.name).resolve(), MOST_BYTES
        self.folder = self._mirror(path.parent)
        self.folder.mkdir(parents=True, exist_ok=True)
        words = set(re.findall(r"\w+", source))  # the files beside it that it uses name files too
        for file in (
            p for p in path.parent.glob(f"*{path.suffix}") if p.stem in words and p.is_file()
        ):
            source += "\n" + file.read_text("utf-8", "replace")
        for name in {text[1:-1] for text in re.findall(QUOTED, source) if re.search(r"\w", text)}:
            with contextlib.suppress(OSError, ValueError):  # most strings are no file's name
                name = os.path.expanduser(name)
                place = self._mirror(path.parent / name)
                self._copy(
                    next((p for p in (Path(name), path.parent / name) if p.exists()), None), place
                )

    def _mirror(self, path: Path) -> Path:
        return self.root / os.path.normpath(path).lstrip(os.sep)

    def _copy(self, original: Path | None, place: Path) -> None:
        if not original or (original.is_absolute() and len(original.parts) < 3):
            return
        for file in [original, *islice(original.rglob("*"), MOST_FILES)]:
            copy = place / file.relative_to(original)
            (copy if file.is_dir() else copy.parent).mkdir(parents=True, exist_ok=True)
            if file.is_file() and file.stat().st_size <= self._room:
                self._room -= Path(shutil.copyfile(file, copy)).stat().st_size

    def redirected(self, source: str) -> str:
        """With each absolute path that it names replaced by that of the copy."""

        def moved(text: re.Match[str]) -> str:
            name = os.path.expanduser(text[0][1:-1])
            if not (os.path.isabs(name) and name.count("/") > 1 and os.path.exists(name)):
                return text[0]
            return f"{text[0][0]}{self.root}{name}{text[0][0]}"

        return re.sub(QUOTED, moved, source)

    def close(self) -> None:
        self._holder.cleanup()
