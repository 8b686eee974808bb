"""The live page and the report: one interface in `assets/`, fed by the daemon or from within the file."""
