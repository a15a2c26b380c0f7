"""A plain model of the language's stream operators, and random queries to run on it and on tq."""
