"""Write the tutorials' output and plots: `python -m benchmarks.examples`."""

from __future__ import annotations

import io
import re
import shutil
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

from benchmarks.tables import ROOT

OUTPUT = re.compile(r"(?<=^```text\n).*?(?=^```)", re.DOTALL | re.MULTILINE)


def examples(page: Path) -> str:
    blocks = re.findall(
        r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    return "\n".join(blocks)


def run(page: Path) -> str:
    """Run a page's examples in the working directory, and return what they print."""
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(examples(page), page.name, "exec"), {"__name__": "__main__"})
    return printed.getvalue()


if __name__ == "__main__":
    for page in (ROOT / "docs").glob("*.md"):
        if shown := OUTPUT.search(text := page.read_text("utf-8")):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                printed = run(page)
                for figure in Path().glob("*.png"):
                    shutil.copy(figure, ROOT / "docs" / "figures")
            page.write_text(
                text[: shown.start()] + printed + text[shown.end() :], "utf-8"
            )
