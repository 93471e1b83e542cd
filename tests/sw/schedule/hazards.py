"""Finds the races in a descriptor table, from its fields alone and without the scheduler."""

from collections import Counter

import numpy as np

from hw.spec.depthwise import PARAMETER_ENTRIES
from hw.spec.descriptors import (
    ADDRESS_BITS,
    SCALE_ADDRESS_BITS,
    WAIT_FIELDS,
    Conv,
    Depthwise,
    Kind,
    Load,
    Store,
    Weights,
)
from hw.spec.winograd import KERNEL_SIZE, Algorithm

CONSTANTS = ("weights", "biases", "scales", "activation tables")


def memories(config, data_bytes):
    """Returns the size of each memory, by name."""
    buffers = config.buffers
    sizes = {"data": data_bytes, "scratchpad": 1 << ADDRESS_BITS}
    entries = buffers.weight_steps, buffers.bias_words, 1 << SCALE_ADDRESS_BITS
    sizes |= zip(CONSTANTS, (*entries, buffers.table_blocks), strict=True)
    if config.array.depthwise_lanes:
        entries = buffers.depthwise_steps, PARAMETER_ENTRIES, PARAMETER_ENTRIES
        sizes |= _of_depthwise(dict(zip(CONSTANTS, (*entries, buffers.table_blocks), strict=True)))
    return sizes


def _of_depthwise(by_memory):
    return {
        f"depthwise {name}" if name in CONSTANTS else name: each for name, each in by_memory.items()
    }


def races(descriptors, config, data_bytes):
    """Returns the memory and the kind of each conflict that no `after_*` field puts in order."""
    sizes = memories(config, data_bytes)
    # By memory, then engine and cell: the count at which the last access is known to be done.
    last_read, last_write = (
        {memory: np.zeros((max(Kind) + 1, size), np.int32) for memory, size in sizes.items()}
        for _ in range(2)
    )
    found, counts = set(), Counter()
    for each in descriptors:
        counts[each.kind] += 1
        reads, writes = (
            {memory: np.ravel(cells) % sizes[memory] for memory, cells in accesses.items()}
            for accesses in _ACCESSES[type(each)](each, config)
        )
        for conflict, mine, earlier in (
            ("read after write", reads, last_write),
            ("write after read", writes, last_read),
            ("write after write", writes, last_write),
        ):
            # An engine writes in order, but it reads ahead of its own earlier writes.
            engines = [kind for kind in Kind if mine is reads or kind != each.kind]
            found |= {
                (memory, conflict)
                for memory, cells in mine.items()
                for kind in engines
                if earlier[memory][kind, cells].max(initial=0) > getattr(each, WAIT_FIELDS[kind])
            }
        found |= {
            (memory, "read of nothing")
            for memory, cells in reads.items()
            if memory != "data" and not last_write[memory][:, cells].any(axis=0).all()
        }
        for accesses, history in ((reads, last_read), (writes, last_write)):
            for memory, cells in accesses.items():
                history[memory][each.kind, cells] = counts[each.kind]
    return found


def _weights(load, _):
    steps = load.matrices * Algorithm(load.algorithm).positions
    writes = {
        "weights": load.weight_address + np.arange(steps),
        "biases": load.bias_address + np.arange(load.biases),
        "scales": load.scale_address + np.arange(load.scales),
    }
    if load.activation_table:
        writes = {"activation tables": load.table_address + np.arange(load.tables)}
    return {}, _of_depthwise(writes) if load.depthwise else writes


def _rows(transfer, start, stop):
    in_ddr = np.add.outer(transfer.stride * np.arange(transfer.rows), np.arange(start, stop))
    on_chip = np.arange(transfer.rows * transfer.words)
    return {"data": transfer.offset + in_ddr}, {"scratchpad": transfer.address + on_chip}


def _load(load, _):
    return _rows(load, load.valid_start, min(load.valid_end, load.length - 1))


def _store(store, _):
    return _rows(store, 0, store.length)[::-1]


def _conv(conv, config):
    """Under Winograd, this holds for 3x3 kernels. Larger ones have taps with unused weights."""
    tile, blocks = Algorithm(conv.algorithm).tile, conv.output_blocks
    reads, writes = {}, {}
    reads["scratchpad"] = _input_words(conv, tile)
    reads["weights"] = conv.weight_address + np.arange(
        conv.depth * Algorithm(conv.algorithm).positions * blocks
    )
    if not conv.resume:
        each_block = 1 + conv.product if conv.channelwise else tile**2
        reads["biases"] = conv.bias_address + np.arange(blocks * each_block)
    if conv.suspend:
        items = (conv.bundles - 1) * config.array.lanes + conv.last_lanes
        return reads, {"biases": ~np.arange(items * blocks * tile**2)}
    reads["scales"] = conv.scale_address + np.arange(blocks)
    if conv.activation_table:
        slots = blocks if conv.channel_tables else 1
        reads["activation tables"] = conv.table_address + np.arange(slots)
    past = np.arange(conv.height - 1) + conv.pool_y_pad - conv.pool_y_overlap
    rows = 1 + np.count_nonzero((past >= 0) & (past % 2 >= conv.pool_y_halve))
    y, block, x, half = np.ogrid[
        : 1 if conv.average else rows, :blocks, : conv.pool_block_stride, : 1 + conv.wide
    ]
    writes["scratchpad"] = (
        conv.output_address
        + y * conv.output_row_stride
        + block * conv.output_block_stride
        + x * conv.output_column_stride
        + half
    )
    return reads, writes


def _depthwise(descriptor, config):
    reads, writes = _conv(descriptor, config)
    return _of_depthwise(reads), writes


def _input_words(conv, tile):
    def axis(pixels, stride, taps, dilation, pad, extent):
        pixels += KERNEL_SIZE - 1 if tile > 1 else 0
        at = np.add.outer(np.arange(pixels) * stride // tile, np.arange(taps) * dilation)
        inside = (at >= pad) & (at < pad + extent)
        return [each[inside] for each in np.indices(at.shape)]

    rows, tap_rows = axis(
        conv.height - conv.pool_y_void, conv.stride_y, conv.kernel_height, conv.dilation_y,
        conv.pad_top, conv.input_height,
    )  # fmt: skip
    columns, tap_columns = axis(
        conv.width - conv.pool_x_void + conv.lead, conv.stride_x, conv.kernel_width,
        conv.dilation_x, conv.pad_left, conv.input_width,
    )  # fmt: skip
    xs = np.unique(columns * conv.stride_x // tile + tap_columns * conv.dilation_x)
    patches = range(conv.output_blocks if conv.channelwise else 1)
    blocks = range(conv.depth // (conv.kernel_height * conv.kernel_width))
    y, x, block, patch = np.ix_(range(len(rows)), xs, blocks, patches)
    odd = block % 2
    return (
        conv.input_address
        + block * conv.input_block_stride
        + patch * np.where(odd, conv.odd_patch_stride, conv.even_patch_stride)
        + rows[y] * np.where(odd, conv.odd_row_stride, conv.input_row_stride)
        + tap_rows[y] * conv.tap_row_stride
        + np.where(odd & conv.odd_broadcast, 0, x)
    )


_ACCESSES = {Weights: _weights, Load: _load, Store: _store, Conv: _conv, Depthwise: _depthwise}
