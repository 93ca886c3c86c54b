"""Passive detection of radar signals below the noise, and of their antenna scan periods."""
