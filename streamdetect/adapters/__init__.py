"""The outside world: Kafka, wire formats, files and config sources."""
