"""Models that say how unusual each point is."""
