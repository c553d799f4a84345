"""The ways in which one claim fits one anchor."""
