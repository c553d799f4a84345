"""Revisions. A released one is never edited, and each may be run again after an interruption."""
