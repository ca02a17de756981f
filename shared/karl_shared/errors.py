"""The one kind of error that is the user's to mend."""


class KarlError(Exception):
    """Its message is one line that names the cause, and is shown as it stands."""
