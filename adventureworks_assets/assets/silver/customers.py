from datetime import date

import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import silver_table
from adventureworks_assets.quality.vocabulary import (
    ADDED,
    BUSINESS_DATES,
    OPTIONAL,
    PERSONAL,
    Date,
    Int,
    Money,
    Text,
    null_if,
)

BIRTH_DATES = BUSINESS_DATES | {"min_value": date(1900, 1, 1)}
PRIVATE = OPTIONAL | PERSONAL
PRIVATE_TEXT = PRIVATE | null_if("NA", "N/A", "NULL", "UNDEFINED")


class Customers(pa.DataFrameModel):
    """One row per customer."""

    customer_key: Int = pa.Field(ge=0, description="The customer's number.")
    prefix: Text = pa.Field(nullable=True, metadata=PRIVATE_TEXT, description="Form of address, such as MRS.")
    first_name: Text = pa.Field(nullable=True, metadata=PRIVATE, description="Given name.")
    last_name: Text = pa.Field(nullable=True, metadata=PRIVATE, description="Family name.")
    birth_date: Date = pa.Field(nullable=True, in_range=BIRTH_DATES, metadata=PRIVATE, description="Date of birth.")
    marital_status: Text = pa.Field(nullable=True, metadata=PRIVATE_TEXT, description="M married, S single.")
    gender: Text = pa.Field(nullable=True, metadata=PRIVATE_TEXT, description="F or M.")
    email_address: Text = pa.Field(nullable=True, metadata=PRIVATE_TEXT, description="Email address.")
    annual_income: Money = pa.Field(nullable=True, ge=0, metadata=PRIVATE, description="Income in a year.")
    total_children: Int = pa.Field(nullable=True, ge=0, metadata=PRIVATE, description="Number of children.")
    education_level: Text = pa.Field(nullable=True, metadata=PRIVATE_TEXT, description="Highest education.")
    occupation: Text = pa.Field(nullable=True, metadata=PRIVATE_TEXT, description="Kind of work.")
    home_owner: Text = pa.Field(nullable=True, metadata=PRIVATE_TEXT, description="Y or N.")
    full_name: Text = pa.Field(metadata=ADDED | PERSONAL, description="Prefix, first and last name.")

    class Config:
        unique = ["customer_key"]


@silver_table(Customers, name_hint="customer", history=True, row_by_row=True)
def customers(rows: DataFrame) -> DataFrame:
    return rows.withColumn("full_name", F.concat_ws(" ", "prefix", "first_name", "last_name"))
