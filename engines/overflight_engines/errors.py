"""The one error that means "your input is wrong"."""


class InputError(Exception):
    """One line that names the file or option, the cause and the mend. Only the command lines catch it."""
