"""`hyperbench compare`: results and entries in one table, for a paper."""
