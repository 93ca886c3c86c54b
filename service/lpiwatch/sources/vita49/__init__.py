"""VITA 49 and DIFI packets, from a socket or a file."""
