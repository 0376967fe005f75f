import re
from pathlib import Path

import pytest
import torch

from benchmarks.report import pages

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    path.name: code
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (
        code := re.findall(
            r"^```python\n(.*?)^```", path.read_text("utf-8"), re.DOTALL | re.MULTILINE
        )
    )
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    exec(compile("\n".join(EXAMPLES[page]), page, "exec"), {"__name__": "__main__"})
    if page == "ab-tests.md":
        assert f"```text\n{capsys.readouterr().out}```" in (
            ROOT / "docs" / page
        ).read_text("utf-8")


def test_the_tables_are_those_of_the_committed_results():
    assert [
        path.name for path, text in pages().items() if text != path.read_text("utf-8")
    ] == []
