"""The one exception for faults that the user can fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A fault in the user's input. The message names the file, the layer or key, and the cause."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Puts `source` in front of the message of any `UserError` from the block."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{source}: {error}") from error
