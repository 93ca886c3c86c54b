"""Stages, wire format and supervision."""
