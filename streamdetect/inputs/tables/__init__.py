"""Points from tables: files, and arrays and DataFrames in Python."""
