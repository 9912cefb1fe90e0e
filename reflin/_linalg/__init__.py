"""Linear algebra on small arrays: summaries, factors, and what they solve. Nothing here reads X."""
