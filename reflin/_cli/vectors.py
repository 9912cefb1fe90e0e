"""`reflin vectors`: test vectors for any language."""

from pathlib import Path

import click

from reflin._cli._help import Command
from reflin._cli._output import print_json, say


@click.command(
    cls=Command,
    epilog="reflin vectors tests/vectors",
    short_help="Write test vectors for any language.",
)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def command(folder: Path, as_json: bool) -> None:
    """Write test vectors with exact answers to DIR, as JSON and as CSV."""
    from reflin._io.atomic import write_text
    from reflin_oracle.vectors._export import VERSION, export

    texts = export()
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_text(folder / name, text)
    cases = sum(name.startswith("inputs/") for name in texts)
    if as_json:
        print_json({"folder": str(folder), "version": VERSION, "cases": cases, "files": [*texts]})
    else:
        say(f"Wrote {cases} test vectors (version {VERSION}) to {folder}.")
