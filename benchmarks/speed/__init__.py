"""Speed and memory, beside the peers. docs/speed.md has the method, and gets the tables."""
