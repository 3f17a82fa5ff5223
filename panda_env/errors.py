"""The errors that PandaMaze raises on purpose."""


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the cause."""


class MazeFormatError(InputError):
    """A file or grid does not describe a maze."""


class NoPathError(ValueError):
    """A valid maze has no way from its start to a goal."""
