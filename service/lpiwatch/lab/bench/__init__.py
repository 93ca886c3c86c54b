"""Speed, latency and memory, measured on the real commands."""
