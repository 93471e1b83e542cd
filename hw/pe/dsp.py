"""A cascade of DSPs, in two forms that behave alike: plain logic, and DSP48E1 primitives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amaranth import ClockSignal, Const, Instance, Module, Signal, Value, signed
from amaranth.vendor import XilinxPlatform

from hw.lib.pipeline import delay, register, resized

#: The widths of a DSP48E1's signed ports. A narrower operand's sign fills the upper pins.
A_BITS, B_BITS, D_BITS, P_BITS = 30, 18, 25, 48

#: OPMODE: the sum is the product alone, or the product plus the cascade input.
_PRODUCT, _PRODUCT_PLUS_CASCADE = 0b000_01_01, 0b001_01_01
#: INMODE: the multiplier takes A, or D + A.
_A_ALONE, _D_PLUS_A = 0b00000, 0b00100
#: The controls are constant, so they need no registers.
_BYPASSED_REGISTERS = ("ALUMODE", "CARRYIN", "CARRYINSEL", "INMODE", "OPMODE")
#: Inputs that are tied low, with their widths. An ALUMODE of zero adds.
_LOW_PINS = {
    "ACIN": A_BITS,
    "BCIN": B_BITS,
    "C": P_BITS,
    "ALUMODE": 4,
    "CARRYINSEL": 3,
    **dict.fromkeys(["CARRYCASCIN", "CARRYIN", "MULTSIGNIN"], 1),
    **dict.fromkeys(["CEALUMODE", "CEC", "CECARRYIN", "CECTRL", "CEINMODE"], 1),
    **dict.fromkeys(["RSTA", "RSTB", "RSTC", "RSTD", "RSTM", "RSTP"], 1),
    **dict.fromkeys(["RSTALLCARRYIN", "RSTALUMODE", "RSTCTRL", "RSTINMODE"], 1),
}


class Operands(NamedTuple):
    """One DSP computes `a * b`, or `(a + d) * b` if it has a `d`. All are signed.

    The pre-adder takes a cycle, so with a `d`, `b` is due one cycle after `a` and `d`.
    """

    a: Value
    b: Value
    d: Value | None = None


def sum_of_products(m: Module, platform: object, dsps: Sequence[Operands], domain: str) -> Signal:
    """Adds the products of `dsps` along a cascade. Each is due one cycle after the one before.

    The sum follows the last `a` by `hw.spec.latency.DSP` cycles. Throughput: one sum a cycle.

    For a Xilinx `platform`, each DSP is a primitive, which leaves Vivado no choice of mapping.
    Vivado itself turns a DSP48E1 into UltraScale+'s DSP48E2. Otherwise the logic is portable, and
    is written so that Yosys infers the same primitives.
    """
    make = _primitive if isinstance(platform, XilinxPlatform) else _inferred
    cascade = None
    for operands in dsps:
        total, cascade = make(m, operands, cascade, domain)
    return total


def _inferred(
    m: Module, operands: Operands, cascade: Signal | None, domain: str
) -> tuple[Signal, Signal]:
    """Returns the sum for the fabric, and the sum for the next DSP."""
    a, b, d = operands
    if d is None:
        left = delay(m, a, 2, domain=domain)
        right = delay(m, b, 2, domain=domain)
    else:
        pre_added = register(m, a, domain=domain) + register(m, d, domain=domain)
        left = register(m, pre_added, domain=domain)
        right = register(m, b, domain=domain)
    product = register(m, left * right, domain=domain)
    partial = Signal(signed(P_BITS), reset_less=True)
    m.d[domain] += partial.eq(product if cascade is None else cascade + product)
    return partial, partial


def _primitive(
    m: Module, operands: Operands, cascade: Signal | None, domain: str
) -> tuple[Signal, Signal]:
    """As `_inferred`. The cascade has pins of its own, which cannot reach the fabric."""
    a, b, d = operands
    pre_adds = d is not None
    input_stages = 1 if pre_adds else 2
    partial, passed_on = Signal(signed(P_BITS)), Signal(signed(P_BITS))
    settings: dict[str, Any] = {f"p_{name}REG": 0 for name in _BYPASSED_REGISTERS}
    settings |= {f"p_{name}REG": input_stages for name in ("A", "ACASC", "B", "BCASC")}
    settings |= {f"p_{name}REG": 1 for name in ("AD", "C", "D", "M", "P")}
    settings |= {f"i_{name}": Const(0, bits) for name, bits in _LOW_PINS.items()}
    # With one input stage, the DSP uses its second register.
    settings |= {f"i_CE{name}": Const(1) for name in ("A2", "B2", "M", "P")}
    settings |= {f"i_CE{name}": Const(not pre_adds, 1) for name in ("A1", "B1")}
    settings |= {f"i_CE{name}": Const(pre_adds, 1) for name in ("AD", "D")}
    m.submodules += Instance(
        "DSP48E1",
        p_USE_DPORT="TRUE" if pre_adds else "FALSE",
        i_CLK=ClockSignal(domain),
        i_INMODE=Const(_D_PLUS_A if pre_adds else _A_ALONE, 5),
        i_OPMODE=Const(_PRODUCT if cascade is None else _PRODUCT_PLUS_CASCADE, 7),
        i_A=resized(a, A_BITS),
        i_B=resized(b, B_BITS),
        i_D=Const(0, D_BITS) if d is None else resized(d, D_BITS),
        i_PCIN=Const(0, P_BITS) if cascade is None else cascade,
        o_P=partial,
        o_PCOUT=passed_on,
        **settings,
    )
    return partial, passed_on
