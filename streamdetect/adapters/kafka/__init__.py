"""Kafka behind a narrow port. Nothing outside this package imports the client."""
