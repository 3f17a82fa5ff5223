"""The errors that PandaMaze raises on purpose."""


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the cause."""


class DamageError(InputError):
    """A stored file does not hold what its format promises."""


class MazeFormatError(InputError):
    """A file or grid does not describe a maze."""


class EndsUnknownError(MazeFormatError):
    """The walls were read, but the start or the goal is not known."""


class NoPathError(ValueError):
    """A valid maze has no way from its start to a goal."""

    @classmethod
    def from_start(cls, start: tuple[int, int]) -> "NoPathError":
        return cls(f"There is no way through this maze from its start at {start}.")
