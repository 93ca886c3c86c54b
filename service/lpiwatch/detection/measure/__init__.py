"""The parameters of a signal that has been detected."""
