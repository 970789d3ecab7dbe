import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Long, Text


class ReviewMoods(pa.DataFrameModel):
    """One row per mood and channel of verified reviews."""

    mood: Text = pa.Field(isin=["happy", "critical", "other"], description="From the stars.")
    channel: Text = pa.Field(description="Where the review was written.")
    reviews: Long = pa.Field(gt=0, description="Number of reviews.")
    votes: Long = pa.Field(ge=0, description="Votes for them.")

    class Config:
        unique = ["mood", "channel"]


@gold_table(ReviewMoods, mart=True)
def review_moods(reviews: DataFrame) -> DataFrame:
    verified = reviews.select("stars", "channel", "votes", "verified").where(F.col("verified"))
    # A null passes no comparison, so it ends in the catch-all.
    mood = F.when(F.col("stars") >= 4, "happy").when(F.col("stars") <= 2, "critical").otherwise("other")
    filled = verified.withColumn("mood", mood).fillna({"channel": "unknown", "votes": 0})
    return filled.groupBy("mood", "channel").agg(F.count(F.lit(1)).alias("reviews"), F.sum("votes").alias("votes"))
