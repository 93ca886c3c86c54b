"""Signals that share a band with radars, and must not be taken for them."""
