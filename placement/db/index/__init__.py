"""What makes reading fast: the derived tables, narrowing, and loading trees."""
