"""TadGAN: its training, its frozen file, and its scorer for streams."""
