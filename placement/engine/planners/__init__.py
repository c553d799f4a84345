"""Plans moves: to empty hosts, to make room, or to see whether a failure could be survived."""
