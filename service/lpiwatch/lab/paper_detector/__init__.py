"""The detection paper rebuilt: its network's training, its baselines and its experiment."""
