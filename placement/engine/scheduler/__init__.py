"""The placer: where many claims of one query go. Scores and rules plug into it."""
