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


def examples(text: str) -> str:
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    )


def run(page: Path) -> str:
    """Run a page's examples in the working directory, and return the page with each
    block of output replaced by what was printed since the one before."""
    names, parts = {"__name__": "__main__"}, []
    for text in OUTPUT.split(page.read_text("utf-8")):
        with redirect_stdout(io.StringIO()) as printed:
            exec(compile(examples(text), page.name, "exec"), names)
        parts += [text, printed.getvalue()]
    return "".join(parts[:-1])


if __name__ == "__main__":
    for page in (ROOT / "docs").glob("*.md"):
        if OUTPUT.search(page.read_text("utf-8")):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                text = run(page)
                for figure in Path().glob("*.png"):
                    shutil.copy(figure, ROOT / "docs" / "figures")
            page.write_text(text, "utf-8")
