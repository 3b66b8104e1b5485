"""One pydantic model for each section of the settings. `analyses.Settings` holds them all."""
