"""The contract that every quarantine table shares."""

import pandera.pyspark as pa

from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.vocabulary import PERSONAL, Boolean, Int, Long, Text


class Quarantine(pa.DataFrameModel):
    """One row per data row that was set aside."""

    source_file: Text = pa.Field(description="The file's path within the source.")
    source_line: Long = pa.Field(description="The line on which the row starts; in Parquet, its number.")
    reason: Text = pa.Field(description="The first rule that the row breaks.")
    row_text: Text = pa.Field(
        metadata=PERSONAL, description="The row's cells as written, as CSV in the table's column order."
    )
    delivery: Int = pa.Field(description="The file's number in the ledger.")
    year: Int = pa.Field(description="Its year, in a table with years; 0 if that cannot be read, and in other tables.")
    resolved: Boolean = pa.Field(description="A later delivery has loaded its key.")


QUARANTINE = Contract(Quarantine.to_schema())
