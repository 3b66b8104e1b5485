"""One pydantic model for each step of the analysis."""
