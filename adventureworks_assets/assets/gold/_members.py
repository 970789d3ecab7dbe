"""The unknown member, which dimensions hold and facts fall back on."""

import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.ingest.history import BEGINNING
from adventureworks_assets.quality.vocabulary import UNKNOWN_KEY, Date

UNKNOWN = "Unknown"
IS_ACTIVE = "False once the source has dropped it. Its facts keep it."
_ALWAYS = {"valid_from": BEGINNING, "is_active": True}


class Version(pa.DataFrameModel):
    valid_from: Date = pa.Field(description="The first day on which it holds; 1900-01-01 for the first.")
    valid_to: Date = pa.Field(
        nullable=True, description="The first day on which it no longer holds; null for the latest."
    )


def with_unknown_member(dimension: DataFrame, key: str, *labels: str) -> DataFrame:
    """Add the row under which facts with a key that the dimension lacks are kept."""
    member = dimension.sparkSession.range(1).select(
        F.lit(UNKNOWN_KEY).alias(key),
        *[F.lit(UNKNOWN).alias(label) for label in labels],
        *[F.lit(value).alias(name) for name, value in _ALWAYS.items() if name in dimension.columns],
    )
    return dimension.unionByName(member, allowMissingColumns=True)


def linked(facts: DataFrame, dimension: DataFrame, key: str) -> DataFrame:
    """Point each fact at its member or at the unknown one."""
    joined = facts.join(dimension.select(F.col(key).alias("member")), F.col(key) == F.col("member"), "left")
    return joined.withColumn(key, F.coalesce("member", F.lit(UNKNOWN_KEY))).drop("member")


def with_known_product(priced: DataFrame) -> DataFrame:
    """Every product that was ever delivered has a price."""
    known = F.when(F.col("product_price").isNotNull(), F.col("product_key"))
    return priced.withColumn("product_key", F.coalesce(known, F.lit(UNKNOWN_KEY)))


def latest(versions: DataFrame) -> DataFrame:
    return versions.where(F.col("valid_to").isNull()).drop("valid_from", "valid_to")
