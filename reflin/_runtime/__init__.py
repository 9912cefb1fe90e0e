"""How code runs, which no result depends on: compiling, threads, and reading in place."""
