"""Points from Python's own values, arrays and DataFrames. Inputs are only read, and pandas is not needed."""

# The keys of `files` that apply to a frame.
COLUMN_KEYS = ("time_column", "labels", "ignore", "number_columns", "date_order", "decimal")
