"""What the report and the viewer share: charts, tables, labels and the look of a page."""
