"""Publisher, journal, annotations, metrics and console."""
