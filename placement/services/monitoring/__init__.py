"""Keeps the fleet's figures up to date for a scrape."""
