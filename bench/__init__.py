"""The benchmarks behind scripts/bench; bench/README.md gives their methods."""
