import doctest
import re
import subprocess
import sys
import textwrap
import types
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import rarebag

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_every_block_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType("docs_page")  # a real module, so that a page can pickle its own code
    monkeypatch.setitem(sys.modules, script.__name__, script)
    text = page.read_text("utf-8")
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python")
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))  # tracebacks show the page's lines
        exec(compile(padding + textwrap.dedent(block[1]), page, "exec"), vars(script))
        if '__name__ == "__main__"' in block[1]:
            Path("script.py").write_text(block[1], "utf-8")
            subprocess.run([sys.executable, "script.py"], check=True, timeout=300)
    plt.close("all")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.parametrize("name", rarebag.__all__)
def test_docstring_examples_run(name):
    public, runner = getattr(rarebag, name), doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(public, name, module=False, globs=vars(rarebag)):
        assert not runner.run(example).failed
    assert runner.tries or ">>>" not in public.__doc__
