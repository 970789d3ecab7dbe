import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._customers import known, known_revenue
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Date, Int, Long, MoneyTotal, made_from

MONTH = made_from("customer_months.month_start")


class CustomerCohorts(pa.DataFrameModel):
    """One row per month of first order and number of months since, where any of those customers bought."""

    cohort_month: Date = pa.Field(metadata=MONTH, description="The first of the month of their first order.")
    months_since: Int = pa.Field(ge=0, metadata=MONTH, description="0 for that month, 1 for the next, and so on.")
    customers: Long = pa.Field(
        gt=0, metadata=made_from("customer_months.customer_key"), description="Those of the cohort who bought then."
    )
    revenue: MoneyTotal = pa.Field(ge=0, description="What they bought then.")

    class Config:
        unique = ["cohort_month", "months_since"]


@gold_table(CustomerCohorts, mart=True, expected_totals=known_revenue)
def customer_cohorts(customer_months: DataFrame) -> DataFrame:
    months = known(customer_months)
    cohorts = months.groupBy("customer_key").agg(F.min("month_start").alias("cohort_month"))
    since = 12 * (F.year("month_start") - F.year("cohort_month")) + F.month("month_start") - F.month("cohort_month")
    return (
        months.join(cohorts, "customer_key")
        .groupBy("cohort_month", "month_start")
        .agg(F.count(F.lit(1)).alias("customers"), F.sum("revenue").alias("revenue"))
        .select("cohort_month", since.alias("months_since"), "customers", "revenue")
    )
