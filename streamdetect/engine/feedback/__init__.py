"""Feedback: what recent events looked like, what was said of them, and how that changes verdicts."""
