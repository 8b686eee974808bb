"""Says how unusual each row is, and when that makes an event."""
