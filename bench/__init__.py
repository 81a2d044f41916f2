"""The benchmarks behind scripts/bench; docs/benchmarks.md gives their methods."""
