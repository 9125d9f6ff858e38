"""One module per section of the benchmark page.

Each has ``measure(workload)``, which yields flat records, and ``render(results)``, which turns a
DataFrame of those records into ``{marker: Markdown}``.
"""

from benchmarks.sections import (
    dask,
    drift,
    latency,
    logistic,
    main,
    multiclass,
    samplers,
    scaling,
    startup,
    truth,
    wide,
)

SECTIONS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        main,
        truth,
        logistic,
        latency,
        startup,
        samplers,
        drift,
        multiclass,
        wide,
        scaling,
        dask,
    )
}
