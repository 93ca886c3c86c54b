"""The measurements behind the detector's targets."""
