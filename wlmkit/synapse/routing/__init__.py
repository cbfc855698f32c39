"""Which group each request gets, by the rules and by the record."""
