"""Questions about tomorrow. A plan changes nothing."""
