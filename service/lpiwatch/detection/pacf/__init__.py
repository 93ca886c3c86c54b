"""The views of a dwell in which a repetition shows: complex, envelope and single pulses."""
