"""Training, calibration and evaluation of the default detector."""
