"""The loop that `run` and `demo` share: repartitioning, shards, commits and recovery."""
