import re
from pathlib import Path

import pytest
import torch

from benchmarks.examples import OUTPUT, examples, run
from benchmarks.report import pages

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if examples(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    printed, shown = (OUTPUT.findall(x) for x in (run(page), page.read_text("utf-8")))
    # A GP's path depends on the machine's rounding, so those pages assert their own
    # results, and only their words are compared.
    figures = "^$" if page.name == "ab-tests.md" else r"[\d.]+"
    assert re.sub(figures, "", "".join(printed)) == re.sub(figures, "", "".join(shown))


def test_the_tables_are_those_of_the_committed_results():
    assert [
        path.name for path, text in pages().items() if text != path.read_text("utf-8")
    ] == []
