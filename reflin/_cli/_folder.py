"""`reflin check` on a folder of submissions."""

import csv
import io
from collections import Counter
from pathlib import Path
from textwrap import shorten
from typing import Any
from xml.etree import ElementTree

from reflin._cli import EXIT_UNDECIDED, EXIT_WRONG
from reflin._cli._output import inert, note, print_json, print_table, printable, say
from reflin._cli._runtime import progress_bar
from reflin._io.atomic import write_text

TOOLS_OWN = ("__pycache__", "__MACOSX", "node_modules", "venv")
COLUMNS = ("target", "verdict", "reason", "confirmed", "entry", "warnings", "binding")
LONGEST_REASON = 110  # on the terminal


def check_folder(method: str, folder: Path, options: Any, as_json: bool, outputs: Any) -> int:
    from reflin_oracle.checker._many import check_submissions
    from reflin_oracle.targets import is_source

    files = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = [f for f in files if not any(p.startswith(".") or p in TOOLS_OWN for p in f.parts)]
    sources = [file for file in files if is_source(str(folder / file))]
    if not sources:
        raise ValueError(f"{folder} holds no file of Python, Octave, R or JavaScript")
    with progress_bar("Files") as progress:
        results = check_submissions(folder, sources, method, options, progress)
    if outputs["junit"]:
        write_junit(outputs["junit"], method, results)
    texts = {result["target"]: result.pop("text") for result in results}
    skipped = [file.as_posix() for file in files if file not in sources]
    verdicts = Counter(result["verdict"] for result in results)
    if as_json:
        print_json({"method": method, "results": results, "skipped": skipped})
    else:
        rows = [
            (r["target"], r["verdict"], shorten(r["reason"], LONGEST_REASON, placeholder="..."))
            for r in results
        ]
        print_table(("file", "verdict", "reason"), rows, text_columns=3)
        say(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    if skipped:
        note(f"Not judged, as they are in no language that it reads: {', '.join(skipped)}")
    if helpers := [file for result in results for file in result["helpers"]]:
        note(f"Taken as helpers of their submissions: {', '.join(helpers)}")
    if outputs["csv"]:
        write_text(outputs["csv"], _as_csv(results))
    for file, text in texts.items() if outputs["reports"] else ():
        path = outputs["reports"] / f"{file}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, "".join(f"{printable(x)}\n" for x in (file, "", *text.split("\n"))))
    return EXIT_WRONG if verdicts["bug"] else EXIT_UNDECIDED * bool(verdicts["inconclusive"])


def write_junit(path: Path, method: str, results: list[dict[str, Any]]) -> None:
    """A bug is a failure, and no verdict is an error."""
    verdicts = Counter(result["verdict"] for result in results)
    counts = {"tests": len(results), "failures": verdicts["bug"]}
    counts["errors"] = verdicts["inconclusive"]
    suite = ElementTree.Element("testsuite", {k: str(n) for k, n in counts.items()}, name=method)
    for result in results:
        name, reason = printable(result["target"]), printable(result["reason"])
        case = ElementTree.SubElement(suite, "testcase", classname=method, name=name)
        tag = {"bug": "failure", "inconclusive": "error"}.get(result["verdict"])
        body = ElementTree.SubElement(case, tag or "system-out", {"message": reason} if tag else {})
        body.text = "\n".join(map(printable, result["text"].split("\n")))
    write_text(path, ElementTree.tostring(suite, "unicode") + "\n")


def _as_csv(results: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(("file", *COLUMNS[1:]))
    for result in results:
        cells = result | {"warnings": " ".join(result["warnings"])}
        writer.writerow(inert(printable(cells[column] or "")) for column in COLUMNS)
    return text.getvalue()
