"""Tables as points. `files` and `frames` make blocks of typed columns, and `reader` reads them all alike."""
