"""Captures, scenes and live receivers, each as a stream of blocks."""
