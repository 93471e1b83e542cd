"""Registers for fixed-latency pipelines. None has a reset: a long enough reset flushes them."""

from amaranth import Array, Cat, Module, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.tracer import get_var_name

#: The most inputs that one copy of a signal drives. The timing rules in `hw.synth` allow 256 in
#: the core's clock and 64 in the array's, and these leave a margin.
LOADS_PER_COPY = 200
FAST_LOADS_PER_COPY = 60
#: Vivado documents only "TRUE" and "FALSE" for this attribute.
_KEEP = {"keep": "TRUE"}


def register(
    m: Module,
    value: ValueLike,
    *,
    name: str | None = None,
    domain: str = "sync",
    keep: bool = False,
) -> Signal:
    """Returns `value` one cycle later.

    With `keep`, it stays a flip-flop of its own: no DSP or shift LUT absorbs it, and it is not
    merged with another.
    """
    held = Signal.like(
        value,
        name=name or get_var_name(default="stage"),
        reset_less=True,
        attrs=_KEEP if keep else {},
    )
    m.d[domain] += held.eq(value)
    return held


def delay(
    m: Module, value: ValueLike, cycles: int, *, domain: str = "sync", keep: bool = False
) -> Signal:
    """Returns `value` after `cycles` registers."""
    name = get_var_name(default="delayed")
    if cycles < 0:
        raise ValueError(f"A delay cannot be {cycles} cycles")
    for _ in range(cycles):
        value = register(m, value, name=name, domain=domain, keep=keep)
    return value


def broadcast(
    m: Module, value: ValueLike, *, users: int, loads_each: int, domain: str = "sync"
) -> list[Signal]:
    """Returns `value` one cycle later for each of `users`, from several copies of the register.

    Each user drives about `loads_each` inputs from it. There are enough copies to bound the
    fan-out.
    """
    name = get_var_name(default="copy")
    users_per_copy = max(
        1, (LOADS_PER_COPY if domain == "sync" else FAST_LOADS_PER_COPY) // loads_each
    )
    copies = [
        private_register(m, value, name=name, domain=domain)
        for _ in range(0, users, users_per_copy)
    ]
    return [copies[user // users_per_copy] for user in range(users)]


def select(m: Module, choice: Value, *options: ValueLike) -> Signal:
    """Returns `options[choice]`. `choice` comes a cycle early, so that it can be broadcast."""
    values = [Value.cast(each) for each in options]
    values += values[-1:] * ((1 << len(choice)) - len(values))
    starts = range(0, len(values[0]), 8)
    # Unless each byte has its own choice, Yosys splits wide multiplexers to share their halves.
    loads_each = LOADS_PER_COPY if len(values) > 2 else 8
    choices = broadcast(m, choice, users=len(starts), loads_each=loads_each)
    chosen = Signal(len(values[0]), name=get_var_name(default="chosen"))
    for start, own in zip(starts, choices, strict=True):
        part = slice(start, start + 8)
        m.d.comb += chosen[part].eq(Array(each[part] for each in values)[own])
    return chosen


def private_register(m: Module, value: ValueLike, *, name: str, domain: str = "sync") -> Signal:
    """Returns a register that synthesis will not merge with another of the same value."""
    return register(m, value, name=name, domain=domain, keep=True)


def add_or_subtract(plain: Value, other: Value, bits: int, *, subtract: ValueLike = 0) -> Value:
    """Returns `plain + other`, or `plain - other` under `subtract`, in `bits` signed bits.

    A carry chain needs one operand as it is, so `plain` should come straight from a register. Logic
    of up to five inputs in `other` and `subtract` then shares the adder's LUT for each bit. Yosys
    may swap the operands of an addition, so this is always written as a subtraction.
    """
    subtract = Value.cast(subtract)
    left, right = (resized(each, bits) for each in (plain, other))
    # To add is to subtract the complement and one more, which the extra low bit borrows.
    difference = Cat(subtract, left) - Cat(1, right ^ (~subtract).replicate(bits))
    return difference[1:][:bits].as_signed()


def resized(value: Value, bits: int) -> Value:
    """Returns the low `bits` of `value`, which is first extended as its shape says."""
    top = value[-1] if value.shape().signed else Value.cast(0)
    return Cat(value, top.replicate(max(bits - len(value), 0)))[:bits]


def pair_up(values: list[Value]) -> list[list[Value]]:
    """Groups neighbours in twos, for one level of an adder tree. An odd last value stays alone."""
    return [values[start : start + 2] for start in range(0, len(values), 2)]
