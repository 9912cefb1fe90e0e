"""A reader for each format. Each gives `Cells`."""
