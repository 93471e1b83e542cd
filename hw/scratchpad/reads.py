"""Shares the scratchpad's banks among those that read it."""

from itertools import combinations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.lib.pipeline import broadcast, delay, register, select
from hw.scratchpad.banks import bank_of
from hw.spec import latency
from hw.spec.config import Config
from hw.spec.descriptors import ADDRESS_BITS

#: From the choice of a bank's address to its word: a register, and two cycles in the bank.
_BANK_READ = 3


class Reads(wiring.Component):
    """Serves one request at a time, from the first of its `clients` that has one.

    A request has an address for each read port. It takes one cycle if the words that it wants lie
    in different banks, and else one for each port that wants the busiest bank. Neighbouring ports
    with equal addresses share a cycle.

    Latency is `latency.SCRATCHPAD_READ` from a request's transfer, and more for those extra cycles.

    Members:
        clients: Requests in and words out, in order of priority; see `layouts.read_port`.
        addresses: The address to read in each bank.
        words: The word that each bank then returns.
    """

    def __init__(self, config: Config, *, clients: int) -> None:
        self._config = config
        super().__init__(
            {
                "clients": In(layouts.read_port(config)).array(clients),
                "addresses": Out(ADDRESS_BITS).array(config.array.banks),
                "words": In(layouts.word(config)).array(config.array.banks),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, unfinished = self._config, Signal()
        chosen, chosen_for = self._choose(m, ~unfinished)

        # The request in progress, with the bank of each port and the ports that it must wait for.
        request, client = Signal.like(chosen), Signal.like(chosen_for)
        ports = range(config.array.read_ports)
        pending = Signal(len(ports))
        banks = [Signal(range(config.array.banks), reset_less=True, name="bank") for _ in ports]
        rivals = [Signal(port, reset_less=True, name="rivals") for port in ports]
        deferred = Cat(pending[port] & (pending[:port] & rivals[port]).any() for port in ports)
        m.d.comb += unfinished.eq(deferred.any())

        m.d.sync += pending.eq(Mux(unfinished, deferred, chosen.wanted))
        with m.If(~unfinished):
            m.d.sync += [request.eq(chosen), client.eq(chosen_for)]
            coming = [(address, bank_of(config, address)) for address in chosen.addresses]
            m.d.sync += [held.eq(bank) for held, (_, bank) in zip(banks, coming, strict=True)]
            for first, second in combinations(ports, 2):
                (here, bank), (there, other) = coming[first], coming[second]
                m.d.sync += rivals[second][first].eq((bank == other) & (here != there))

        for index, address in enumerate(self.addresses):
            first_asked = request.addresses[-1]
            for port in reversed(ports[:-1]):
                asks = pending[port] & (banks[port] == index)
                first_asked = Mux(asks, request.addresses[port], first_asked)
            m.d.comb += address.eq(register(m, first_asked, name="address"))

        words = self._collect(m, request, banks, served=request.wanted & ~pending)
        done = delay(m, Mux(unfinished, 0, client), latency.SCRATCHPAD_READ - 2)
        for each, valid in zip(self.clients, done, strict=True):
            m.d.comb += [each.words.valid.eq(valid), each.words.payload.eq(words)]
        return m

    def _choose(self, m: Module, advance: Value) -> tuple[data.View, Signal]:
        """Returns the next request, and a bit for each client that is set for its owner."""
        requests = [each.requests for each in self.clients]
        chosen, client = Signal.like(requests[0].payload, reset_less=True), Signal(len(requests))
        for index, each in enumerate(requests):
            m.d.comb += each.ready.eq(advance & ~Cat(r.valid for r in requests[:index]).any())
        with m.If(advance):
            m.d.sync += [chosen.eq(requests[-1].payload), client.eq(0)]
            for index, each in reversed(list(enumerate(requests))):
                with m.If(each.valid):
                    m.d.sync += [chosen.eq(each.payload), client.eq(1 << index)]
            with m.If(~Cat(each.valid for each in requests).any()):
                m.d.sync += chosen.wanted.eq(0)
        return chosen, client

    def _collect(self, m: Module, request: data.View, banks: list[Signal], served: Value) -> Value:
        """Returns each port's word. One that was `served` in an earlier cycle keeps its word."""
        channels, codes = self._config.array.channels, []
        padding = delay(m, request.pad_code, _BANK_READ, keep=True).replicate(channels)
        for wanted, bank, holds in zip(request.wanted, banks, served, strict=True):
            source = delay(m, Mux(wanted, bank, len(self.words)), _BANK_READ - 1)
            word = select(m, source, *self.words, padding)
            takes = broadcast(m, delay(m, ~holds, _BANK_READ - 1), users=channels, loads_each=8)
            for channel, take in enumerate(takes):
                codes.append(code := Signal(8, reset_less=True))
                with m.If(take):
                    m.d.sync += code.eq(word.word_select(channel, 8))
        return Cat(codes)
