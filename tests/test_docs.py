import doctest
import inspect
import re
import subprocess
import sys
import textwrap
import types
import typing
from importlib.util import find_spec
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import rarebag

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_CODE = [page for page in PAGES if "```python" in page.read_text("utf-8")]
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMES_WITH_RAREBAG = {"rarebag", "imblearn", "joblib", "lightgbm", "numpy", "scipy", "sklearn"}


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=[pytest.mark.slow] if p.stem == "dask" else []) for p in WITH_CODE],
    ids=lambda p: p.name,
)
def test_every_block_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    script = types.ModuleType("docs_page")  # a real module, so that a page can pickle its own code
    monkeypatch.setitem(sys.modules, script.__name__, script)
    text = page.read_text("utf-8")
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python")
    for block in blocks:
        if "import mlflow" in block[1] and not find_spec("mlflow"):
            continue  # too large a package to install for one block
        padding = "\n" * text.count("\n", 0, block.start(1))  # tracebacks show the page's lines
        exec(compile(padding + textwrap.dedent(block[1]), page, "exec"), vars(script))
        if '__name__ == "__main__"' in block[1]:
            Path("script.py").write_text(block[1], "utf-8")
            subprocess.run([sys.executable, "script.py"], check=True, timeout=300)
    plt.close("all")


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda p: p.name)
def test_a_page_says_what_to_install(page):
    text = page.read_text("utf-8")
    code = "\n".join(BLOCK.findall(text))
    needed = set(re.findall(r"^ *(?:from|import) (\w+)", code, re.MULTILINE))
    needed |= {"matplotlib"} if ".plot(" in code else set()
    named = set(re.findall(r"\w+", " ".join(re.findall(r"pip install ([^`#\n]*)", text))))
    named |= {"pandas", "distributed"} if "dask" in named else set()
    assert needed - COMES_WITH_RAREBAG - sys.stdlib_module_names <= named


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


def public_callables():
    for name in rarebag.__all__:
        public = getattr(rarebag, name)
        if not inspect.isclass(public):
            yield pytest.param(public, id=name)
            continue
        for member, method in inspect.getmembers(public, inspect.isfunction):
            if not member.startswith("_") and method.__module__.startswith("rarebag."):
                yield pytest.param(method, id=f"{name}.{member}")


def entries(documented, section):
    """Return the names that a section of a numpydoc docstring lists."""
    pattern = rf"^{section}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)"
    found = re.search(pattern, inspect.getdoc(documented), re.MULTILINE | re.DOTALL)
    heads = re.findall(r"^\**(\S[^:\n]*)", found[1] if found else "", re.MULTILINE)
    return {name.strip() for head in heads for name in head.split(",")}


@pytest.mark.parametrize("function", list(public_callables()))
def test_a_public_function_documents_its_parameters_and_a_public_result(function):
    signature = inspect.signature(function)
    assert entries(function, "Parameters") == set(signature.parameters) - {"self"}
    assert entries(function, "Returns")
    for kind in own_types_in(signature.return_annotation):
        assert kind.__name__ in rarebag.__all__
        assert kind.__name__ in entries(function, "Returns")


def own_types_in(annotation):
    if getattr(annotation, "__module__", "").startswith("rarebag"):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from own_types_in(argument)


@pytest.mark.parametrize(
    "name", [name for name in rarebag.__all__ if inspect.isclass(getattr(rarebag, name))]
)
def test_a_public_class_documents_its_attributes(name):
    public = getattr(rarebag, name)
    own = [base for base in public.__mro__ if base.__module__.startswith("rarebag")]
    fields = {k: v for k, v in inspect.get_annotations(public).items() if not k.startswith("_")}
    properties = {k for base in own for k, v in vars(base).items() if isinstance(v, property)}
    attributes = {*fields, *(k for k in properties if not k.startswith("_"))}
    assert attributes <= entries(public, "Attributes")
    assert {t.__name__ for kind in fields.values() for t in own_types_in(kind)} <= {
        *rarebag.__all__
    }
    if hasattr(public, "get_params"):
        assert entries(public, "Parameters") == set(inspect.signature(public).parameters)


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"^   (\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(rarebag.__all__)


def test_the_changelog_and_the_package_have_one_version():
    assert f'version = "{rarebag.__version__}"' in (ROOT / "pyproject.toml").read_text("utf-8")
    assert f"## {rarebag.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_a_table_prepared_as_the_manual_says_gives_the_booster_its_added_columns():
    rng, n = np.random.default_rng(0), 4000
    paid = pd.Series(pd.date_range("2024-01-01", periods=n, freq="h", tz="Europe/Paris"))
    code, has_key = rng.integers(100, 108, n), rng.random(n) < 0.5
    X = pd.DataFrame({"paid": paid, "code": code.astype(str)})
    X["key"] = [f"key {i}" if present else None for i, present in enumerate(has_key)]
    signals = [paid.dt.hour < 6, paid.dt.day_of_week > 4, X.index > n / 2, code % 2, has_key]
    y = rng.logistic(size=n) < np.sum(signals, axis=0) - 5
    model = rarebag.BalancedBaggingCorrected(random_state=0).fit(X, y)

    utc = paid.dt.tz_convert("UTC")
    prepared = pd.DataFrame(
        {
            "paid": (utc - pd.Timestamp(0, tz="UTC")).dt.total_seconds(),
            "code": code,
            "key": has_key.astype(int),
            "paid_(hour)": utc.dt.hour.astype("category"),
            "paid_(weekday)": utc.dt.day_of_week.astype("category"),
            "code_(category)": pd.Categorical(code),
        }
    )
    booster = model.to_lightgbm()
    assert booster.feature_name() == list(prepared)
    np.testing.assert_allclose(booster.predict(prepared), model.predict_risk(X), atol=1e-9)
