"""`reflin vectors`: test vectors for any language."""

from pathlib import Path

import click

from reflin._cli._help import Command
from reflin._cli._options import json_option
from reflin._cli._output import print_json, say
from reflin._io.atomic import write_text
from reflin_oracle.vectors._export import VERSION, export


@click.command(cls=Command, epilog="reflin vectors tests/vectors")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@json_option
def command(folder: Path, as_json: bool) -> None:
    """Write inputs with their exact answers to DIR, as JSON and CSV, for tests in any language."""
    texts = export()
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_text(folder / name, text)
    cases = sum(name.startswith("inputs/") for name in texts)
    if as_json:
        print_json({"folder": str(folder), "version": VERSION, "cases": cases, "files": [*texts]})
    else:
        say(f"Wrote {cases} test vectors (version {VERSION}) to {folder}.")
