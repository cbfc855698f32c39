"""T-SQL in and out: scripts applied to a pool, and the script from one pool to another."""
