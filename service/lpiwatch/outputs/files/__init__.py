"""What testers keep: tables, annotations, reports, scores against truth and IQ snapshots."""
