"""From points as they arrived to the rows that are scored."""
