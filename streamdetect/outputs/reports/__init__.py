"""The HTML files that `--report` writes."""
