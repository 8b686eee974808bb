"""Imported by the fork server, so that its children start with the daemon's modules and kernels loaded."""

import streamdetect.cli.run  # noqa: F401
from streamdetect.config import Config
from streamdetect.engine.core import compile_kernels
from streamdetect.incidents import collector

compile_kernels(Config())
collector.compile_kernels()
