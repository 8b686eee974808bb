"""Kafka behind a narrow port. Nothing outside this package imports a client library.

`cluster` and `member` build the port from the few parts that `client` describes. `kafka_python` and
`confluent` each supply those parts.
"""
