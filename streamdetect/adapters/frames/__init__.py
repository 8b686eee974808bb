"""Points from Python's own values, arrays and DataFrames. Inputs are only read, and pandas is not needed."""
