"""What the next value should be, and how noisy. `forecaster.py` puts the parts together."""
