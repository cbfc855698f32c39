"""The result cache: what each statement touches, and what the cache does for a trace."""
