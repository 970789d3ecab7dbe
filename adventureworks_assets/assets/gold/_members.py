"""The unknown member, which dimensions hold and facts fall back on."""

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.quality.vocabulary import UNKNOWN_KEY

UNKNOWN = "Unknown"


def with_unknown_member(dimension: DataFrame, key: str, *labels: str) -> DataFrame:
    """Add the row under which facts with a key that the dimension lacks are kept."""
    member = dimension.sparkSession.range(1).select(
        F.lit(UNKNOWN_KEY).alias(key), *[F.lit(UNKNOWN).alias(label) for label in labels]
    )
    return dimension.unionByName(member, allowMissingColumns=True)


def linked(facts: DataFrame, dimension: DataFrame, key: str, *carried: str) -> DataFrame:
    """Point each fact at its member or at the unknown one, and bring the member's `carried` columns along."""
    members = dimension.select(F.col(key).alias("member"), *carried)
    joined = facts.join(members, F.col(key) == F.col("member"), "left")
    return joined.withColumn(key, F.coalesce("member", F.lit(UNKNOWN_KEY))).drop("member")
