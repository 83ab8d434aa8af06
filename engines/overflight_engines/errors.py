"""The one error that means "your input is wrong"."""


class InputError(Exception):
    """One line that names the file or option, the cause and the mend. Only the command lines catch it."""


class RunError(Exception):
    """A run failed for a reason other than its input, such as a stage that was killed."""
