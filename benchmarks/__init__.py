"""What benchmarks/run runs."""
