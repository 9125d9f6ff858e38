import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

LIBRARIES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
}


@pytest.fixture(params=LIBRARIES, scope="session")
def frame(request):
    """Build a table of each library from lists or Arrow arrays, given by column name."""
    return lambda columns: LIBRARIES[request.param](pa.table(columns))
