"""What `--http` serves: the console, metrics, probes and past messages."""
