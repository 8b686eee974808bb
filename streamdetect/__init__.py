"""Anomaly detection for metric streams on Kafka."""

__version__ = "0.1.0"
