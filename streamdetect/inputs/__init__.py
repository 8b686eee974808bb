"""Where points come from: messages on the wire, and tables."""
