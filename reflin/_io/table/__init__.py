"""From cells to samples and labels, in the same way for every format."""
