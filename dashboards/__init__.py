"""The report, the viewer and the monitoring files."""
