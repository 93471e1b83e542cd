"""Small designs whose size, delays and faults are known."""

from amaranth import ClockDomain, Module, Signal, signed
from amaranth.lib.memory import Memory

from hw.lib.pipeline import delay, private_register, register
from hw.verilog import to_verilog


class Design:
    """Collects named blocks on two clocks, `clk` and `fast_clk`."""

    def __init__(self):
        self.top = Module()
        self.top.domains.sync = sync = ClockDomain(reset_less=True)
        self.top.domains.fast = fast = ClockDomain(reset_less=True)
        self.ports = [sync.clk, fast.clk]

    def block(self, name):
        self.top.submodules[name] = block = Module()
        return block

    def port(self, shape):
        self.ports.append(Signal(shape, name=f"port{len(self.ports)}"))
        return self.ports[-1]

    def register(self, m, domain, value, name):
        register = Signal(value.shape(), name=name)
        m.d[domain] += register.eq(value)
        return register

    def source(self, m, shape):
        return self.register(m, "sync", self.port(shape), "source")

    def sink(self, m, value):
        m.d.sync += self.port(value.shape()).eq(value)

    def adder(self, name, width, launch, capture):
        m = self.block(name)
        a, b = (self.register(m, launch, self.source(m, width), "operand") for _ in range(2))
        self.sink(m, self.register(m, capture, a + b, "total"))

    def shared_addend(self, name, domain, adders, *, copies=1):
        """Each adder is three CARRY4 cells long. The first takes the addend's sign at every bit."""
        m = self.block(name)
        value = self.source(m, signed(10))
        addends = [private_register(m, value, name="addend", domain=domain) for _ in range(copies)]
        for adder in range(adders):
            other = self.register(m, domain, self.source(m, signed(10)), "other")
            addend = addends[adder % copies]
            total = other + (addend if adder else addend[-1].as_signed())
            self.sink(m, self.register(m, domain, total, "total"))

    def delay_line(self, name, *, keep):
        """Three registers of 8 bits, of which `keep` applies only to the middle one."""
        m = self.block(name)
        first = register(m, self.port(8))
        m.d.comb += self.port(8).eq(delay(m, register(m, first, keep=keep), 1))

    def memory(self, name, domain, width, depth, read_domain=None, **attrs):
        m = self.block(name)
        m.submodules.store = store = Memory(shape=width, depth=depth, init=[], attrs=attrs)
        write = store.write_port(domain=domain)
        read = store.read_port(domain=read_domain or domain)
        for signal in (write.addr, write.data, write.en, read.addr):
            m.d.comb += signal.eq(self.source(m, signal.shape()))
        self.sink(m, read.data)

    def multiplier(self, name, stages):
        m = self.block(name)
        a, b = (self.register(m, "fast", self.source(m, signed(12)), "factor") for _ in range(2))
        product = self.register(m, "fast", a * b, "product")
        if stages == 2:
            addend = self.register(m, "fast", self.source(m, signed(30)), "addend")
            product = self.register(m, "fast", product + addend, "total")
        self.sink(m, product)

    def broadcast(self, name, domain, loads):
        m = self.block(name)
        enable = self.register(m, domain, self.source(m, 1), "enable")
        held, value = Signal(loads), self.source(m, loads)
        with m.If(enable):
            m.d[domain] += held.eq(value)
        self.sink(m, held)

    def verilog(self):
        return to_verilog(self.top, "top", ports=self.ports)
