"""A run as Azure would show it: the bill, and the portal's metrics."""
