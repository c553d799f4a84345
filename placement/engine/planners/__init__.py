"""Plans: moves and evictions that reach a goal. Each goal is one file, and all use the one state and scheduler."""
