from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark.sql.functions as F
import pytest

from adventureworks_assets.lake.engine import schema_of
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.parquet_files import ParquetFiles
from adventureworks_assets.settings import Settings


def test_a_first_null_or_a_further_column_begins_a_file_and_no_row_is_lost(tmp_path):
    files = ParquetFiles(tmp_path, group_bytes=1)
    for block in {"a": [1]}, {"a": [2]}, {"a": [None, 3]}, {"a": [4]}, {"b": [5]}, {"a": [6]}:
        files.add({name: pa.array(values, pa.int32()) for name, values in block.items()})
    files.close()
    assert [pq.read_table(path).to_pydict() for path in files.paths] == [
        {"a": [1, 2]},
        {"a": [None, 3, 4]},
        {"a": [None], "b": [5]},
        {"a": [6], "b": [None]},
    ]


@pytest.fixture
def engine(tmp_path):
    return Lake(Settings(lake=str(tmp_path), file_rows=50_000)).engine


def numbers(engine, **more):
    columns = {
        "text": "if(id = 150000, null, string(id))",
        "money": "cast(id / 8 as decimal(18, 4))",
        "day": "date_from_unix_date(int(id % 999))",
        "moment": "timestamp_seconds(id)",
    }
    return engine.spark.range(200_000).withColumns({name: F.expr(text) for name, text in (columns | more).items()})


def test_a_large_table_reads_back_as_the_engine_would_have_written_it(engine):
    frame = numbers(engine)
    files = engine.write(frame, ranged=["id", "day", "money"], about_rows=10**9)
    stored = engine.read(files, schema_of(frame))
    assert (sum(file.rows for file in files), stored.subtract(frame).count()) == (200_000, 0)
    assert max(file.rows for file in files) < 100_000
    assert max(file.ranges["money"][1] for file in files) == Decimal("24999.875")


def test_an_error_in_a_large_table_s_rows_reads_as_it_does_in_a_small_one_s(engine):
    frame, messages = numbers(engine, bad="if(id < 199000, 1, int(raise_error('too dear')))"), []
    for rows in 0, 10**9:
        with pytest.raises(Exception, match="too dear") as caught:
            engine.write(frame, about_rows=rows)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
