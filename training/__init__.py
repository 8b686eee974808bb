"""Trains the detector's classifier on labelled sets and a simulator. `make model` runs it."""
