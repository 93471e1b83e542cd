"""The register port, under any legal master and whatever the engines report."""

from amaranth import Cat, Mux, Signal, Value

from hw.ctrl.registers import Registers
from hw.lib.loops import tally
from hw.lib.pipeline import register
from hw.spec.config import Config
from hw.spec.registers import BUFFER_ALIGNMENT, CORE_ID
from sim.formal.proof import Channel, Proof, implies

#: The longest that an access waits for its response, once the response before has been taken.
ANSWER_CYCLES = 6


class RegistersProof(Proof):
    induction_depth = ANSWER_CYCLES + 4

    def __init__(self, config: Config) -> None:
        block = Registers(config)
        super().__init__(block)
        self._check_port(block)
        self._check_settings(block)

    def _check_port(self, block: Registers) -> None:
        m, bus = self.m, block.bus
        ar, r, aw, w, b = (Channel(m, bus, prefix) for prefix in ("ar", "r", "aw", "w", "b"))
        reads = tally(m, 2, up=ar.fires, down=r.fires)
        writes = tally(m, 2, up=aw.fires, down=b.fires)

        self.assumptions += [ar.is_stable, aw.is_stable, w.is_stable]
        self.rules |= {
            "responses are stable": r.is_stable & b.is_stable,
            "responses are okay": (bus.rresp == 0) & (bus.bresp == 0),
            "responses are asked for": implies(r.valid, reads == 1) & implies(b.valid, writes == 1),
            "address and data go together": aw.fires == w.fires,
            "reads are answered": self._is_brief((ar.valid | (reads != 0)) & ~r.valid),
            "writes are answered": self._is_brief((aw.valid & w.valid | (writes != 0)) & ~b.valid),
        }
        self.lemmas += [
            reads == (self.inside / "slave").in_state("Look up", "Answer"),
            writes == b.valid,
        ]
        self.covers += [r.waited & r.fires & (bus.rdata == CORE_ID), b.waited & r.valid & aw.valid]

    def _check_settings(self, block: Registers) -> None:
        """What the proofs of the masters assume. They leave reset a cycle after `enable` rises."""
        settings, supervisor = block.settings, self.inside["supervisor"]
        constants, data = settings.constants, settings.data
        edges = [settings.table_address, constants.start, constants.end, data.start, data.end]
        granted = Cat(*edges, settings.table_length)
        self.rules |= {
            "windows are aligned": Cat(edge % BUFFER_ALIGNMENT for edge in edges) == 0,
            "windows are fixed in a run": implies(
                register(self.m, block.enable), granted == register(self.m, granted)
            ),
        }
        self.lemmas += [
            block.enable == (self.inside / "supervisor").in_state("Run", "Drain"),
            implies(block.enable, supervisor.busy),
            implies(supervisor.start, ~supervisor.busy),
        ]
        self.covers.append(block.enable & block.bus.bvalid & (data.end != 0))

    def _is_brief(self, waiting: Value) -> Value:
        cycles = Signal(range(ANSWER_CYCLES + 2))
        self.m.d.sync += cycles.eq(Mux(waiting, cycles + 1, 0))
        return cycles <= ANSWER_CYCLES
