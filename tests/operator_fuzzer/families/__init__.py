"""Each module here has GENERATORS, which maps the names of operators to their generators."""
