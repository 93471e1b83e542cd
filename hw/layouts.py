"""Amaranth shapes derived from the definitions in `hw.spec`."""

from collections.abc import Callable

from amaranth import Array, Cat, Const, Value, signed, unsigned
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hw.lib.streams import flow
from hw.spec import descriptors
from hw.spec.arithmetic import CODE_OFFSET, SUM_BITS
from hw.spec.config import Config
from hw.spec.depthwise import ROW_TAPS
from hw.spec.winograd import Algorithm, transformed_bits

#: Descriptors that each engine has finished since the start.
PROGRESS = data.StructLayout({kind.name: descriptors.SEQUENCE_BITS for kind in descriptors.Kind})
#: A flag for each engine.
ENGINES = data.StructLayout({kind.name: 1 for kind in descriptors.Kind})


def descriptor_layout(descriptor_type: type[descriptors.Descriptor]) -> data.StructLayout:
    """Returns a descriptor's bits as a struct. A `count` field reads as one less than its count."""
    fields = descriptors.bit_fields(descriptor_type).values()
    return data.StructLayout({"kind": descriptors.KIND_BITS} | {f.name: f.bits for f in fields})


def jobs(descriptor_type: type[descriptors.Descriptor]) -> stream.Signature:
    """Returns a stream of jobs. A job is the descriptor that a stage is working on.

    The stage reads the payload in place, and raises `ready` only when it has finished with it.
    """
    return stream.Signature(descriptor_layout(descriptor_type))


def word(config: Config) -> data.ArrayLayout:
    """Returns the shape of a word: one 8-bit code for each channel of a block."""
    return data.ArrayLayout(unsigned(8), config.array.channels)


def vector(config: Config, bits: int) -> data.ArrayLayout:
    """Returns the shape of a vector: one signed value for each channel of a block."""
    return data.ArrayLayout(signed(bits), config.array.channels)


def sums(config: Config) -> data.ArrayLayout:
    return vector(config, SUM_BITS)


def centred(codes: data.View) -> data.View:
    """Returns a word's codes less `CODE_OFFSET`, as the multipliers take them."""
    return data.ArrayLayout(signed(8), len(codes))(Cat(code ^ CODE_OFFSET for code in codes))


def read_request(config: Config) -> data.StructLayout:
    """An address for each read port. One that is not `wanted` gives `pad_code` in each channel."""
    ports = config.array.read_ports
    addresses = data.ArrayLayout(descriptors.ADDRESS_BITS, ports)
    return data.StructLayout({"addresses": addresses, "wanted": ports, "pad_code": 8})


def read_port(config: Config) -> wiring.Signature:
    """Returns the signature of a reader of the scratchpad. Words come in the order of requests."""
    words = data.ArrayLayout(word(config), config.array.read_ports)
    return wiring.Signature(
        {"requests": Out(stream.Signature(read_request(config))), "words": In(flow(words))}
    )


def write(shape: ShapeLike, address: ShapeLike, *, banks: int = 1) -> data.StructLayout:
    """A write to one of `banks` equal memories."""
    return data.StructLayout({"data": shape, "address": address, "bank": range(banks)})


def scratchpad_write(config: Config) -> data.StructLayout:
    """The writer gives the address's `bank` too, since the scratchpad has no time to find it."""
    return write(word(config), descriptors.ADDRESS_BITS, banks=config.array.banks)


def table_write(config: Config) -> data.StructLayout:
    return write(word(config), range(descriptors.TABLE_WORDS * config.buffers.table_blocks))


def scale_write(config: Config) -> data.StructLayout:
    return write(word(config), descriptors.SCALE_ADDRESS_BITS, banks=descriptors.SCALE_WORDS)


def bias_write(config: Config) -> data.StructLayout:
    return write(word(config), descriptors.BUFFER_BITS, banks=descriptors.PARAMETER_WORDS)


def weight_write(config: Config) -> data.StructLayout:
    """One row of a matrix of transformed weights, or the diagonal of one that has nothing else."""
    row = vector(config, transformed_bits(config.winograd, "weight", 8))
    members = write(row, descriptors.BUFFER_BITS, banks=config.array.channels).members
    return data.StructLayout({**members, "diagonal": 1})


def tap_write(config: Config) -> data.StructLayout:
    """One tap's weights, of a step of the depthwise engine."""
    return write(vector(config, 8), descriptors.BUFFER_BITS, banks=ROW_TAPS)


def depthwise_constants(config: Config) -> wiring.Signature:
    """Returns the signature of the weight loader's writes to the depthwise engine."""
    writes = {
        "table": table_write,
        "scales": scale_write,
        "biases": bias_write,
        "weights": tap_write,
    }
    return wiring.Signature({name: Out(flow(layout(config))) for name, layout in writes.items()})


def patch_write(config: Config) -> data.StructLayout:
    """One step of transformed inputs for each lane, and which of the `lanes` take theirs.

    `data` is a cycle late, so that it need not wait for the registers of the other two.
    """
    step, lanes = vector(config, transformed_bits(config.winograd, "input", 8)), config.array.lanes
    return data.StructLayout(
        {"data": data.ArrayLayout(step, lanes), "address": descriptors.BUFFER_BITS, "lanes": lanes}
    )


def per_algorithm(algorithm: Value, constant: Callable[[Algorithm], int]) -> Value:
    """Looks up a constant that depends on a descriptor's `algorithm`."""
    return Value.cast(Array(Const(constant(each)) for each in Algorithm)[algorithm])
