"""What people look at: terminal output, metrics and the status page."""
