"""The manual is true: its examples, outputs, quotations, table of limits and links."""

import re

import pytest

import manual
from manual import PAGES, ROOT

README, *DOCS = PAGES


def name(page):
    return page.name


@pytest.mark.parametrize(
    "page",
    [README, *(pytest.param(x, marks=pytest.mark.slow) for x in filter(manual.examples, DOCS))],
    ids=name,
)
def test_the_examples_print_what_is_shown(page, tmp_path):
    """After a change that is meant, `python tests/manual.py PAGE` rewrites the page."""
    for block, output in manual.outputs(page, tmp_path):
        assert not block["shown"] or manual.agrees(block["shown"], output), output
    for picture in manual.pictures(page):
        assert (tmp_path / picture).exists()


@pytest.mark.parametrize(
    ("shown", "agrees"),
    [
        ("a\n...\n", True),
        ("...\nfit 9 1.00 2.00\n", True),
        ("a\n", False),
        ("...\nfit 8 0.31 0.02\n", False),
    ],
)
def test_an_output_may_differ_only_in_its_gaps_and_times(shown, agrees):
    assert manual.agrees(shown, "a\nb\nfit 9 0.31 0.02\n") == agrees


def test_quoted_lines_stand_in_their_files_in_that_order():
    blocks = [block for page in PAGES for block in manual.BLOCK.finditer(page.read_text("utf-8"))]
    quotations = [found for block in blocks if (found := manual.QUOTATION.match(block["code"]))]
    assert quotations
    for quotation in quotations:
        source = map(str.strip, (ROOT / quotation[1]).read_text("utf-8").splitlines())
        for line in filter(None, map(str.strip, quotation.string.splitlines()[1:])):
            assert line in source, f"{quotation[1]} no longer has: {line}"


def test_the_table_of_what_works_with_what_is_that_of_the_code():
    page = (ROOT / "docs/choosing.md").read_text("utf-8")
    assert manual.LIMITS_TABLE.search(page)[0] == manual.limits_table()


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            prose = re.sub(r"(?s)```.*?```", "", target.read_text("utf-8").lower())
            headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_readme_leads_to_every_page():
    assert [
        page.name for page in DOCS if f"(docs/{page.name}" not in README.read_text("utf-8")
    ] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*", README.read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text().splitlines()
