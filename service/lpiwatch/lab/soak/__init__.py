"""Long runs of the real service, with and without faults."""
