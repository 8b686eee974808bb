"""Points in, events out, with no clock and no I/O."""
