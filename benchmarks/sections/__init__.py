"""One module per section of the benchmark pages.

Each has ``measure(workload)``, which yields flat records, and ``render(results)``, which turns a
DataFrame of those records into ``{marker: Markdown}``.
"""

from importlib import import_module

_NAMES = """main future stages shapes multiclass truth logistic held_out latency startup samplers
    adjusting calls scaling raw_log history words dask"""
SECTIONS = {name: import_module(f"{__name__}.{name}") for name in _NAMES.split()}
