"""The errors that users see. Their messages name the cause, and need no traceback."""


class InputError(ValueError):
    """The data or the settings cannot be used."""
