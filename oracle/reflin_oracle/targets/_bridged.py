"""A program in Octave, R or JavaScript, behind one of the small servers in `bridges`."""

import shutil
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

from ._binding import Binding, Entry, Parameter
from ._process import Message
from ._program import Program
from ._scratch import Scratch
from ._slice import Statement
from ._source import Source

UNCONFINED = (
    "reflin runs no script whole here, since this system cannot keep one from changing your "
    "files. That takes Linux 5.13 with Landlock, or macOS. Give --call, or use check-result"
)


class Bridged(Program):
    scratch: Scratch

    def __init__(self, language: type[Source], file: str, name: str, *limits: float) -> None:
        if not shutil.which(program := language.command[0]):
            raise ValueError(f"cannot check {file.rstrip(':')}: `{program}` is not on the PATH")
        self.name, self._file = name, Path(file).resolve()
        if file.endswith(":"):  # package::function
            text = f"{name} <- {file}:{name}"
        else:  # only ASCII is code, so comments may be in any encoding
            self.path, text = self._file, self._file.read_text("utf-8-sig", errors="replace")
        self.source = source = language(text).prepared()
        found = {str(e): e for s in source.statements for e in source.entries(source.of(s.text))}
        self.entries = [entry for key, entry in found.items() if name in ("", key, entry.name)]
        if name and not self.entries:  # it is made in some other way, if at all
            self.entries = [Entry(name, [Parameter("X"), Parameter("t")])]
        self.scratch = Scratch(self._file, text)
        super().__init__(*limits)

    def _start(self) -> None:
        *program, bridge = self.source.command
        command = [*program, str(Path(__file__).with_name("bridges") / bridge)]
        files, _ = self._planned(self.source, self.source.statements, set())
        line = self._call("load", files[0], str(self._file))
        self._load(self.scratch.child(command, self._memory), line)

    def _planned(self, source: Source, kept: Sequence[Statement], hidden: Set[str]) -> Any:
        files = []
        for script in source.scripts(kept, hidden):
            files.append(self.scratch.root / f"script{abs(hash(script))}{self._file.suffix}")
            files[-1].write_text(script, "utf-8")
        return list(map(str, files)), sorted(hidden)

    def _message(self, plan: Any, binding: Binding, names: Message, asked: Any, **_: Any) -> str:
        return self._call("answer", *plan, [*names], [*names.values()], binding.call, asked)

    def _call(self, function: str, *arguments: Any) -> str:
        def written(value: Any) -> str:
            if isinstance(value, list):
                return self.source.say["list"].format(", ".join(map(written, value)))
            return self.source.literal(value)

        # Octave looks past the end of a line before it returns the line.
        return f"{function}__({', '.join(map(written, arguments))})\n"

    def run(self, binding: Binding, names: Message, asked: Sequence[str], **more: Any) -> Message:
        if not (binding.call or self.scratch.launcher):
            return {"error": UNCONFINED}
        return super().run(binding, names, asked, **more)
