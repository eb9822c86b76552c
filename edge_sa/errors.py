"""The error that users see as one line, without a traceback."""


class InputError(Exception):
    """Bad input. The message names the file or device, the cause and any fix."""
