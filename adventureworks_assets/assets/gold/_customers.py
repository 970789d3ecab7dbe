"""What the tables about customers share. They leave out the unknown customer, who is not one person."""

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.quality.vocabulary import UNKNOWN_KEY


def known(rows: DataFrame) -> DataFrame:
    return rows.where(F.col("customer_key") != UNKNOWN_KEY)


def known_revenue(customer_months: DataFrame, **_: DataFrame) -> DataFrame:
    return known(customer_months).agg(F.sum("revenue").alias("revenue"))
