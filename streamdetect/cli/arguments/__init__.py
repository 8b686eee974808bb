"""The arguments of the commands. Nothing heavy is imported here, so --help is quick."""
