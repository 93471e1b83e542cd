"""The depthwise engine as a whole."""

from dataclasses import replace

from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hw import layouts
from hw.depthwise.multiply import DepthwiseMultiply
from hw.depthwise.output import DepthwiseOutput
from hw.lib.reset import add_with_own_reset
from hw.spec.config import Config
from hw.spec.descriptors import Depthwise


class DepthwiseEngine(wiring.Component):
    """Runs `Depthwise` descriptors from the scratchpad to the scratchpad, while the array works.

    A step is one tap of three weights, for one block of `depthwise_lanes` items. So with three
    lanes, a 3x3 kernel gives a word in each cycle, or in every second one at stride 2.

    Members:
        multiply_jobs, output_jobs: The descriptors, for each of its two stages.
        constants: Writes from the weight loader.
        reads, writes: Ports of the scratchpad.
    """

    def __init__(self, config: Config) -> None:
        # The blocks that it has in common with the array's engine are built for its own lanes.
        lanes = replace(config.array, lanes=config.array.depthwise_lanes)
        self._config = replace(config, array=lanes, winograd=())
        super().__init__(
            {
                "multiply_jobs": In(layouts.jobs(Depthwise)),
                "output_jobs": In(layouts.jobs(Depthwise)),
                "constants": In(layouts.depthwise_constants(config)),
                "reads": Out(layouts.read_port(config)),
                "writes": Out(stream.Signature(layouts.scratchpad_write(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        multiply, output = DepthwiseMultiply(self._config), DepthwiseOutput(self._config)
        add_with_own_reset(m, multipliers=multiply, output=output)
        wiring.connect(m, output.results, multiply.results)
        for mine, theirs in (
            (self.multiply_jobs, multiply.jobs),
            (self.output_jobs, output.jobs),
            (self.constants.weights, multiply.weights),
            (self.constants.table, output.table),
            (self.constants.scales, output.scales),
            (self.constants.biases, output.biases),
            (self.reads, multiply.reads),
            (self.writes, output.writes),
        ):
            wiring.connect(m, wiring.flipped(mine), theirs)
        return m
