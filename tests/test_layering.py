import ast
import subprocess
import sys
from pathlib import Path

import pytest

import rarebag

ROOT = Path(rarebag.__file__).parent
# Each may import only those before it.
LAYERS = ["_prior", "_metrics", "_display", "_drawing", "_saving", "_data", "_runtime"]
LAYERS += ["_features", "_plan", "_survey"]
LAYERS += ["_learners", "_model", "_fit", "_insight", "_decisions", "_estimator", "_ensemble"]
LAYERS += ["_resampling", "_evaluation"]
HEAVY = {"imblearn", "matplotlib", "numba", "dask", "distributed", "pandas", "polars", "pyarrow"}


def files_of(part):
    return list((ROOT / part).rglob("*.py")) or [ROOT / f"{part}.py"]


def imports(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def parse(path):
    return ast.parse(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("part", LAYERS)
def test_a_layer_imports_only_those_below_it(part):
    above = set(LAYERS[LAYERS.index(part) + 1 :])
    for path in files_of(part):
        names = imports(ast.walk(parse(path)))
        assert not [name for name in names if above & {*name.split(".")}], path


def test_only_the_learners_and_saving_know_the_kinds_of_member():
    kinds = ("rarebag._learners.trees", "rarebag._learners.linear")
    for path in ROOT.rglob("*.py"):
        if "_learners" not in path.parts and path.stem not in ("saving", "migration"):
            assert not [n for n in imports(ast.walk(parse(path))) if n.startswith(kinds)], path


def test_the_offset_arithmetic_needs_only_numpy_and_scipy():
    packages = {name.partition(".")[0] for name in imports(ast.walk(parse(ROOT / "_prior.py")))}
    assert packages - sys.stdlib_module_names <= {"numpy", "scipy"}


def test_only_scikit_learn_s_public_names_are_imported():
    names = [name for path in ROOT.rglob("*.py") for name in imports(ast.walk(parse(path)))]
    assert not [name for name in names if name.startswith("sklearn") and "._" in name]


def test_importing_rarebag_loads_nothing_heavy():
    """The heavy modules are blocked, since LightGBM and scikit-learn load those that they find."""
    code = f"""
import sys
class Absent:
    def find_spec(self, name, *args):
        if name in {sorted(HEAVY)}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import numpy as np, rarebag
X = np.random.default_rng(0).normal(size=(500, 2))
for kind in ("lightgbm", "logistic"):
    rarebag.BalancedBaggingCorrected(kind, n_jobs=1).fit(X, X[:, 0] > 1).predict_proba(X)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr


def test_no_module_of_ours_imports_scipy_stats_on_loading():
    names = [name for path in ROOT.rglob("*.py") for name in imports(parse(path).body)]
    assert not [name for name in names if name.startswith("scipy.stats")]


def test_the_ensemble_knows_nothing_of_the_transformers():
    for part in set(LAYERS) - {"_features", "_evaluation"}:
        for path in files_of(part):
            assert not [n for n in imports(ast.walk(parse(path))) if "._features" in n], path
