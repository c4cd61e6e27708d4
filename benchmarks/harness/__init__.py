"""What benchmarks and checks share: options, running and timing commands, and printing tables."""
