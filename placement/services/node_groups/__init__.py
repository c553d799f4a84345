"""Node groups: admission, planning on a snapshot, and one write that checks the plan again."""
