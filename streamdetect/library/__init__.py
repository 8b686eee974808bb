"""The engine for Python programs. The package itself exports these names."""
