"""Power history, scan-period CNN and period estimate."""
