"""From the evidence of many series to one incident.

Each engine has a `collector.Collector`, which turns its work into `evidence.Evidence`. One
`correlator.Correlator` reads that of all engines, and gives incidents. Neither has a clock.
"""
