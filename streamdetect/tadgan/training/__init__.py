"""Trains TadGAN and freezes it. Nothing outside this package imports PyTorch."""
