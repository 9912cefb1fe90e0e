"""Runs the manual's examples. `python tests/manual.py [PAGE...]` rewrites what they show.

A block of Python or shell runs in a copy of docs/examples. A `text` block straight after it is its
output, in which a line of three dots stands for any lines. A block whose first line is a comment
that names a file of the project quotes that file, and is not run.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from click.testing import CliRunner

import reflin
from reflin._cli import main
from reflin._methods import METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_OTHER_MACHINES = ("speed.md", "devices.md")  # so only their Python is run

BLOCK = re.compile(
    r"^```(?P<language>python|sh|yaml)\n(?P<code>.*?)^```\n(\n```text\n(?P<shown>.*?)^```)?",
    re.MULTILINE | re.DOTALL,
)
QUOTATION = re.compile(r"# ((?:reflin|docs)/\S+)\n")
SETTING_UP = re.compile(r"python3 -m venv|pip install")  # which the scripts of .ci do
SECONDS = re.compile(r"( +\d+\.\d\d){2}$", re.MULTILINE)
GAP = "...\n"
LIMITS_TABLE = re.compile(r"^\| Method \| Any sample weights .*\n(\|.*\n)*", re.MULTILINE)


def examples(page):
    blocks = BLOCK.finditer(page.read_text("utf-8"))
    return [
        block
        for block in blocks
        if not QUOTATION.match(block["code"])
        and (block["language"] == "python" or page.name not in NEED_OTHER_MACHINES)
    ]


def outputs(page, folder):
    """Each example of the page, with what it prints."""
    shutil.copytree(ROOT / "docs/examples", folder, dirs_exist_ok=True)
    namespace, found = {"__name__": "__main__"}, []
    with contextlib.chdir(folder):
        for block in examples(page):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                if block["language"] == "python":
                    exec(compile(block["code"], page.name, "exec"), namespace)
                else:
                    for line in _commands(block):
                        print(_run(line, may_find_a_bug=bool(block["shown"])), end="")
            found.append((block, re.sub(r" +\n", "\n", printed.getvalue())))
    return found


def _commands(block):
    pattern = r"run: (.+)" if block["language"] == "yaml" else r".+"
    return [line for line in re.findall(pattern, block["code"]) if not SETTING_UP.match(line)]


def _run(line, may_find_a_bug):
    if not line.startswith("reflin "):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.check_output(line, shell=True, text=True, env=os.environ | {"PATH": path})
    result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    assert result.exit_code in (0, may_find_a_bug), f"{line}\n{result.output}"
    return result.stdout


def agrees(shown, output):
    """Whether the page shows this output, but for its gaps and for times in seconds."""
    parts = SECONDS.sub("", shown).split(GAP)
    return bool(re.fullmatch(r"(.*\n)*".join(map(re.escape, parts)), SECONDS.sub("", output)))


def limits_table():
    titles = {
        "weights": "Any sample weights",
        "sparse": "Sparse data",
        "no_bias": "`bias=False`",
        "against_the_rest": "`ovr`",
        "joint": "`joint`",
        "update": "`update`",
        "stream": "`fit_stream`",
    }
    methods = [method() for method in METHODS.values()]
    methods += [reflin.DualPerceptron(kernel="rbf"), reflin.LeastSquares(ridge=1)]
    methods += [reflin.Fisher(shrinkage=0.1), reflin.Fisher(threshold="best")]
    methods.sort(key=lambda method: list(METHODS).index(method.name))
    limits = methods[0]._limits._fields
    rows = [["Method", *(titles[limit] for limit in limits)]]
    rows += [[f"`{m!r}`", *("" if refusal else "yes" for refusal in m._limits)] for m in methods]
    head, *body = ["| " + " | ".join(row) + " |\n" for row in rows]
    return "".join([head, "|---" * len(rows[0]) + "|\n", *body]).replace("|  ", "| ")


def pictures(page):
    """Those that the page itself must draw. The README borrows its own."""
    return re.findall(r"\]\(images/(.*?)\)", page.read_text("utf-8"))


def _with_the_same_gap(shown, output):
    if shown.count(GAP) != 1:
        return output
    head, tail = (part.count("\n") for part in shown.split(GAP))
    lines = output.splitlines(keepends=True)
    return "".join([*lines[:head], GAP, *lines[len(lines) - tail :]])


def rewrite(page):
    from PIL import Image

    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder:
        for block, output in reversed(outputs(page, Path(folder))):
            if block["shown"] and not agrees(block["shown"], output):
                start, end = block.span("shown")
                text = text[:start] + _with_the_same_gap(block["shown"], output) + text[end:]
                print(f"{page.name}: new output for {block['code'].splitlines()[-1]}")
        for name in pictures(page):
            picture = Image.open(Path(folder, name)).convert("RGB")
            small = picture.quantize(256, Image.Quantize.FASTOCTREE)
            small.save(ROOT / "docs/images" / name, optimize=True)
    page.write_text(LIMITS_TABLE.sub(limits_table(), text), "utf-8")


if __name__ == "__main__":
    for page in PAGES:
        if page.name in (Path(name).name for name in sys.argv[1:]) or not sys.argv[1:]:
            rewrite(page)
