"""Training and evaluation of the scan-period CNN."""
