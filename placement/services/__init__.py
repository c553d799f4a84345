"""One function per use case, each run in one transaction."""
