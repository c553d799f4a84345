"""Has one function for each use case, each run in one transaction."""
