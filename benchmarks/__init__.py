"""Throughput beside the installed peers. Run `python -m benchmarks --help`."""
