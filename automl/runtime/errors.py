"""The one exception that stands for a user's mistake rather than a bug."""


class AutoMLError(ValueError):
    """A user's mistake, whose message says where it is, what was found and what to do.

    The command line prints it without a traceback.
    """
