"""The scan paper rebuilt: its CNN, its baselines and its experiments."""
