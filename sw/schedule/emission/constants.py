"""Lays out scales, biases and weights as `Weights` descriptors stream them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hw.spec.arithmetic import MULTIPLIER_BITS, SHIFTS
from hw.spec.config import Config
from hw.spec.depthwise import ROW_TAPS, product_offset
from hw.spec.descriptors import TABLE_WORDS, Kind, Weights
from hw.spec.registers import BUFFER_ALIGNMENT
from hw.spec.tables import pack
from hw.spec.winograd import GAIN_SHIFT, TRANSFORMS, Algorithm
from sw.schedule.lowering.taps import tap_weights
from sw.schedule.search.plans import Chunk, Part, Plan


class Constants:
    """The constants buffer. Equal runs of bytes are stored once."""

    def __init__(self, config: Config) -> None:
        self.content = bytearray()
        self._config = config
        self._offsets: dict[bytes, int] = {}
        self._descriptors: dict[tuple[Plan, Chunk], list[Weights]] = {}
        self._tables: dict[tuple[Plan, range], Weights] = {}

    def descriptors(self, plan: Plan, chunk: Chunk) -> list[Weights]:
        """Returns a load for each part of the chunk, without addresses in the core's memories."""
        if (plan, chunk) not in self._descriptors:
            self._descriptors[plan, chunk] = list(self._add(plan, chunk))
        return self._descriptors[plan, chunk]

    def activation_table(self, plan: Plan, chunk: Chunk) -> Weights | None:
        """Returns the load of the chunk's activation tables, if the layer has any."""
        operation, width = plan.operation, self._config.array.channels
        if (tables := operation.layer.tables) is None:
            return None
        blocks = chunk.blocks if operation.has_channel_tables else range(1)
        if (plan, blocks) not in self._tables:
            own = np.resize(tables[blocks.start * width :], (len(blocks), width, TABLE_WORDS))
            entries, load = own.swapaxes(1, 2), plan.table_load(len(blocks))
            stream = pack(entries) if load.packed else entries
            self._tables[plan, blocks] = self._store(stream.tobytes(), load)
        return self._tables[plan, blocks]

    def _add(self, plan: Plan, chunk: Chunk) -> Iterator[Weights]:
        loads = plan.weight_loads(chunk)
        lay_out = _diagonals if plan.operation.channelwise else _matrices
        if plan.engine.kind == Kind.DEPTHWISE:
            lay_out = _tap_rows
        weights = [lay_out(plan, chunk, part) for part in chunk.parts]
        scales, biases = _scales(plan, chunk), _biases(plan, chunk, weights)
        for load, matrices in zip(loads, weights, strict=True):
            stream = (
                scales[: load.scales].tobytes()
                + biases[: load.biases].tobytes()
                + matrices.tobytes()
            )
            yield self._store(stream.ljust(2 * load.length, b"\0"), load)

    def _store(self, stream: bytes, load: Weights) -> Weights:
        """Stores all of a stream's even beats and then all its odd ones, one run for each port."""
        spacing = load.length + -load.length % BUFFER_ALIGNMENT
        if stream not in self._offsets:
            self._offsets[stream] = len(self.content)
            beats = np.frombuffer(stream, np.uint8).reshape(-1, 2, self._config.beat_bytes)
            for port in range(2):
                self.content += beats[:, port].tobytes().ljust(spacing, b"\0")
        offset = self._offsets[stream]
        return replace(load, offset=offset, odd_offset=offset + spacing)


class EmptyConstants(Constants):
    """Gives descriptors of the right sizes for the cycle model, and spends no time on content."""

    def _add(self, plan: Plan, chunk: Chunk) -> Iterator[Weights]:
        for index, load in enumerate(plan.weight_loads(chunk)):
            # An offset of its own is all that tells one load from another.
            yield Weights(**vars(load) | {"offset": hash((len(self._descriptors), index))})


def _by_block(plan: Plan, chunk: Chunk, values: NDArray[np.integer]) -> NDArray[np.int64]:
    """Returns the chunk's share of a value for each output channel, as [block, channel]."""
    width = plan.config.array.channels
    mine = values[chunk.blocks.start * width : chunk.blocks.stop * width].astype(np.int64)
    return np.pad(mine, (0, -len(mine) % width)).reshape(-1, width)


def _scales(plan: Plan, chunk: Chunk) -> NDArray[np.uint32]:
    layer = plan.operation.layer
    negative = layer.multiplier if layer.negative_multiplier is None else layer.negative_multiplier
    choice = np.searchsorted(SHIFTS, _by_block(plan, chunk, layer.shift))
    first = _by_block(plan, chunk, layer.multiplier) | choice << MULTIPLIER_BITS
    return np.stack([first, _by_block(plan, chunk, negative)], axis=-1).astype("<u4")


def _diagonals(plan: Plan, chunk: Chunk, part: Part) -> NDArray[np.int8]:
    """Returns the weights of a channelwise layer as `_matrices` does, but only the diagonals."""
    kernels = tap_weights(_kernels(plan, chunk), plan.taps, part.rows, part.columns)
    width = plan.config.array.channels
    whole = np.pad(kernels, ((0, -len(kernels) % width), (0, 0), (0, 0), (0, 0)))
    return np.moveaxis(whole.reshape(len(chunk.blocks), width, -1, 1, kernels.shape[-1]), 1, -1)


def _tap_rows(plan: Plan, chunk: Chunk, part: Part) -> NDArray[np.int8]:
    """Returns the depthwise engine's weights. A step's rows are for an item and those before it."""
    newest_first = _diagonals(plan, chunk, part)[:, :, :, ::-1]
    absent = ROW_TAPS - newest_first.shape[3]
    return np.pad(newest_first, ((0, 0), (0, 0), (0, 0), (0, absent), (0, 0)))


def _kernels(plan: Plan, chunk: Chunk) -> NDArray[np.int8]:
    width = plan.config.array.channels
    return plan.operation.weights[chunk.blocks.start * width : chunk.blocks.stop * width]


def _matrices(plan: Plan, chunk: Chunk, part: Part) -> NDArray[np.int8]:
    """Returns a part's weights in the order in which the weight loader takes them.

    The axes are output block, input block and tap, input channel, weight of the tap, and output
    channel.
    """
    operation, width = plan.operation, plan.config.array.channels
    kernels, first = _kernels(plan, chunk), chunk.blocks.start * width
    group_outputs = len(operation.weights) // operation.groups
    slots = np.reshape(operation.source.slots, (operation.groups, -1)) - part.blocks.start * width
    taps, size = len(part.rows) * len(part.columns), len(plan.taps[0].weights[0]) ** 2

    dense = np.zeros((len(chunk.blocks) * width, len(part.blocks) * width, taps, size), np.int8)
    for group in range(first // group_outputs, (first + len(kernels) - 1) // group_outputs + 1):
        start, stop = (each * group_outputs - first for each in (group, group + 1))
        outputs = slice(max(start, 0), min(stop, len(kernels)))
        present = (slots[group] >= 0) & (slots[group] < dense.shape[1])
        dense[outputs, slots[group, present]] = tap_weights(
            kernels[outputs, present], plan.taps, part.rows, part.columns
        )

    blocks = dense.reshape(len(chunk.blocks), width, len(part.blocks), width, taps, size)
    return blocks.transpose(0, 2, 4, 3, 5, 1).reshape(len(chunk.blocks), -1, width, size, width)


def _biases(plan: Plan, chunk: Chunk, weights: list[NDArray[np.int8]]) -> NDArray[np.uint32]:
    """Returns the entries of the bias memory: one for each output block and pixel of an item.

    The array's paired products add `w0 * w1` to every sum, so that is subtracted here. Under
    Winograd it passes through the output transform, and so differs for each pixel of a tile.
    """
    bias = np.stack([_by_block(plan, chunk, each) for each in plan.operation.bias], axis=1)
    if plan.algorithm:
        bias = bias * TRANSFORMS[plan.algorithm].odd_gain << GAIN_SHIFT
    if plan.engine.kind == Kind.DEPTHWISE:
        (rows,) = weights
        offsets = product_offset(rows.astype(np.int64))
        totals = bias - offsets.reshape(*bias.shape[:2], -1, bias.shape[2]).sum(axis=2)
    elif plan.operation.channelwise:
        totals = bias  # No pair of a diagonal matrix has two weights.
    elif plan.algorithm == Algorithm.DIRECT:
        totals = bias - sum(_pair_products(matrices.astype(np.int32)) for matrices in weights)
    else:
        transforms = TRANSFORMS[plan.algorithm]
        spread = np.kron(transforms.weight, transforms.weight).astype(np.float32)
        # Transformed weights have 14 bits, so float32 holds them exactly.
        excess = sum(_pair_products((spread @ each).astype(np.int32)) for each in weights)
        gather = np.kron(transforms.output, transforms.output).astype(np.int64)
        totals = bias - gather @ excess
    return np.reshape(totals, (-1, totals.shape[-1])).astype("<u4")


def _pair_products(matrices: NDArray[np.int32]) -> NDArray[np.int64]:
    """Returns the sum of `w0 * w1` over all pairs of input channels."""
    products = matrices[:, :, 0::2] * matrices[:, :, 1::2]
    return np.asarray(products.sum(axis=(1, 2), dtype=np.int64))
