"""One self-contained HTML page on the captures of a run."""
