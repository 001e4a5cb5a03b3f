"""Every example in the README and the manual runs, and the manual covers what the code has."""

import re
import runpy
from pathlib import Path

import pytest
from examples import run_examples

import remaplabels as rl
from remaplabels.inspection.findings import KINDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATED_PAGES = runpy.run_path(ROOT / "docs/build.py")["PAGES"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, samples):
    run_examples(page)


@pytest.mark.parametrize("name", GENERATED_PAGES)
def test_a_generated_page_is_up_to_date(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == GENERATED_PAGES[name]()


def test_each_kind_of_finding_is_explained():
    page = (ROOT / "docs/reports.md").read_text("utf-8")

    assert [kind for kind in KINDS if f"`{kind}`" not in page] == []


def test_each_public_name_is_in_the_api_reference():
    reference = "".join(page.read_text("utf-8") for page in (ROOT / "docs/api").iterdir())

    assert sorted(re.findall(r":: remaplabels\.(\w+)$", reference, re.MULTILINE)) == sorted([*rl.__all__, "monai"])


def test_each_page_that_the_code_names_exists():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "remaplabels").rglob("*.py"))
    named = set(re.findall(r"docs/[\w-]+\.md", source))

    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []
