"""Points from a server that answers PromQL."""
