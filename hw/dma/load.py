"""Turns beats from DDR into scratchpad words."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hw import layouts
from hw.lib.loops import Loop, tally
from hw.lib.pipeline import broadcast, delay, register, select
from hw.lib.streams import Queue, Work, fires
from hw.scratchpad.banks import bank_of
from hw.spec.config import Config
from hw.spec.descriptors import PADDING_BYTES, Load

#: Words that can wait for the scratchpad's write port.
_WORDS_AHEAD = 32
#: The cycles that `_codes` takes.
_ALIGN_LATENCY = 3


class Loader(wiring.Component):
    """Cuts the beats of a `Load` descriptor's rows into words, and pads them.

        word[n] = row[n * word_stride :][:word_bytes]

    A window one beat wider than a word slides along each row, so a word can start at any byte, and
    words can overlap. Bytes outside `valid_start` to `valid_end` become padding.

    Latency is six cycles from a word's last beat. Throughput is one beat in and one word out in
    each cycle, whichever is the limit.

    Members:
        jobs: `Load` descriptors. Each is taken with its last word.
        i: The beats that cover each row.
        o: Writes to the scratchpad.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "jobs": In(layouts.jobs(Load)),
                "i": In(stream.Signature(config.ports.data_bits)),
                "o": Out(stream.Signature(layouts.scratchpad_write(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, work = self.jobs.payload, Work(m, self.jobs)
        word_beats = self._config.word_bytes // self._config.beat_bytes
        byte_bits = exact_log2(self._config.beat_bytes)

        # The next word starts at `byte` of the window, once `missing` more beats have come in.
        byte = Signal(byte_bits, reset_less=True)
        missing = Signal(range(word_beats + 2), reset_less=True)
        next_row_byte = Signal(byte_bits, reset_less=True)

        emits = Signal()
        ahead = tally(m, _WORDS_AHEAD.bit_length(), up=emits, down=fires(self.o))
        m.d.comb += emits.eq(work.active & (missing == 0) & ~ahead[-1])
        word = Loop(m, job.words, emits)
        work.until(Loop(m, job.rows, word.done).done)

        advanced = byte + job.word_stride
        wanted = Mux(emits, advanced[byte_bits:], missing)
        m.d.comb += self.i.ready.eq(work.active & wanted.any() & ~word.done)
        m.d.sync += missing.eq(wanted - fires(self.i))
        with m.If(emits):
            m.d.sync += byte.eq(advanced)

        with m.If(work.begins | word.done):
            first_byte = Mux(work.begins, job.offset[:byte_bits], next_row_byte)
            m.d.sync += [
                missing.eq(word_beats + 1),
                byte.eq(first_byte),
                next_row_byte.eq(first_byte + job.stride[:byte_bits]),
            ]

        # Where the next word starts in its row.
        position = word.offset(job.word_stride, len(job.valid_end) + 1)
        before_start, before_end = (
            self._bytes_before(register(m, limit - position, name="left"))
            for limit in (job.valid_start, job.valid_end)
        )
        codes = self._codes(m, byte, before_end & ~before_start)
        m.submodules.queue = queue = Queue(len(codes), depth=_WORDS_AHEAD)
        with m.If(work.begins | fires(self.o)):
            address = self.o.payload.address
            m.d.sync += address.eq(Mux(work.begins, job.address, address + 1))
            bank, banks = self.o.payload.bank, self._config.array.banks
            next_bank = Mux(bank == banks - 1, 0, bank + 1)
            m.d.sync += bank.eq(Mux(work.begins, bank_of(self._config, job.address), next_bank))
        m.d.comb += [
            queue.i.valid.eq(delay(m, emits, _ALIGN_LATENCY)),
            queue.i.payload.eq(codes),
            queue.o.ready.eq(self.o.ready),
            self.o.valid.eq(queue.o.valid),
            self.o.payload.data.eq(queue.o.payload),
            self.jobs.ready.eq(fires(self.o) & ~work.active & (ahead == 1)),
        ]
        return m

    def _codes(self, m: Module, byte: Value, real: Value) -> Value:
        """Returns the word that starts at `byte`, with padding where it is not `real`.

        `real` comes a cycle after `byte`.
        """
        word_bytes, beat_bytes = self._config.word_bytes, self._config.beat_bytes
        newest = register(m, self.i.payload)
        beats = [Signal.like(newest, name="window") for _ in range(word_bytes // beat_bytes + 1)]
        shifts = broadcast(m, fires(self.i), users=len(beats), loads_each=len(newest))
        for beat, following, shift in zip(beats, [*beats[1:], newest], shifts, strict=True):
            with m.If(shift):
                m.d.sync += beat.eq(following)

        # Two levels of multiplexers: by one byte, and then by four beside the padding.
        ones = (Cat(beats)[8 * at :][: 8 * (word_bytes + beat_bytes - 4)] for at in range(4))
        near = register(m, select(m, byte[:2], *ones))
        fours = (near[8 * at :][: 8 * word_bytes] for at in range(0, beat_bytes, 4))
        aligned = select(m, register(m, byte[2:]), *fours)
        padding = self.jobs.payload.padding
        codes = (
            Mux(keep, aligned.word_select(index, 8), padding.word_select(index % PADDING_BYTES, 8))
            for index, keep in enumerate(register(m, real))
        )
        return register(m, Cat(codes), name="codes")

    def _bytes_before(self, left: Value) -> Value:
        """For each byte of a word, whether it lies before a limit that is `left` bytes away."""
        word_bits = exact_log2(self._config.word_bytes)
        return Cat(
            ~left[-1] & (left[word_bits:-1].any() | (left[:word_bits] > index))
            for index in range(self._config.word_bytes)
        )
