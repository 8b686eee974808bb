"""Importing this loads the daemon's modules and kernels, for the fork server's children and for the cache."""

import streamdetect.cli.run  # noqa: F401
from streamdetect.config import Config
from streamdetect.engine.core import compile_kernels
from streamdetect.incidents import collector
from streamdetect.inputs.formats import bulk
from streamdetect.kafka.kafka_python import batches

compile_kernels(Config(), collector.compile_kernels, bulk.compile_kernels, batches.compile_kernels)
