"""Sizes past which a model is refused before any memory or time is spent on it."""

from hw.spec.errors import UserError

MAX_LAYERS = 10_000
MAX_TENSOR_ELEMENTS = 1 << 28
MAX_PARAMETERS = 1 << 28
#: Without the batch axis.
MAX_RANK = 5


def check_layer_count(count: int) -> None:
    if count > MAX_LAYERS:
        raise UserError(f"passes the limit of {MAX_LAYERS:,} layers")
