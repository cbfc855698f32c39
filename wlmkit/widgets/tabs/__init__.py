"""The explorer's tabs, each of which answers one further question."""
