"""Analysis of whole recorded series. The calls on DataFrames are in `frames`, and are offered here too."""

from streamdetect.hindsight.frames import analyze, detect, evaluate, fit, fit_detect, plot

__all__ = ["analyze", "detect", "evaluate", "fit", "fit_detect", "plot"]
