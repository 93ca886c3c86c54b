"""Waveforms, antennas, receiver impairments and scenes."""
