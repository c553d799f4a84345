"""The fleet's figures, kept up to date for a scrape."""
