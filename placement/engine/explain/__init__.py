"""Explains why a query fits where it does, or nowhere."""
