"""Training, evaluation and benchmarks. The service never imports this package."""
