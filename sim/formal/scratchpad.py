"""The scratchpad's arbitration among its readers, whatever they ask for."""

from amaranth import Cat, Mux, Signal

from hw.lib.pipeline import delay
from hw.scratchpad.reads import Reads
from hw.spec import latency
from hw.spec.config import Config
from sim.formal.proof import Proof

_CLIENTS = 3
#: The requests that have been taken, and have not yet had their last cycle at the banks.
_HELD_REQUESTS = 2


class ReadsProof(Proof):
    """Who is served, and when. That the words are right is too slow to prove, and has a bench."""

    def __init__(self, config: Config) -> None:
        block = Reads(config, clients=_CLIENTS)
        super().__init__(block)
        m, ports = self.m, config.array.read_ports
        self.induction_depth = latency.SCRATCHPAD_READ + _HELD_REQUESTS * ports

        requests = [each.requests for each in block.clients]
        free, asking = requests[0].ready, Cat(each.valid for each in requests)
        owner = taken = Cat(each.valid & each.ready for each in requests)
        for _ in range(_HELD_REQUESTS):
            held = Signal(_CLIENTS)
            with m.If(free):
                m.d.sync += held.eq(owner)
            owner = held
        due = delay(m, Mux(free, owner, 0), latency.SCRATCHPAD_READ - _HELD_REQUESTS)
        waits = Signal(range(ports + 1))
        m.d.sync += waits.eq(Mux(free, 0, waits + 1))

        self.rules |= {
            "the first request is taken": taken == Mux(free, asking & -asking, 0),
            "conflicts end": waits < ports,
            "each request is answered": Cat(each.words.valid for each in block.clients) == due,
        }
        self.covers += [waits == ports - 1, due[-1]]
