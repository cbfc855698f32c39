"""Table distributions: skew, hash keys and the joins that move data."""
