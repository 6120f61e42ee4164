"""Speed beside the tools that users would otherwise use. Run `python -m benchmarks --help`."""
