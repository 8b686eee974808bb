"""The commands that talk to a broker, and the loop that `run` and `demo` share."""
