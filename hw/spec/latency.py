"""The latencies of the core's pipelines, in core cycles.

The RTL sizes its delay lines from these, and the scheduler's cycle model adds them up.
"""

from hw.spec.winograd import TRANSFORMS, Algorithm, Role

# Addresses and memories.

#: The adder tree that makes an output word's address. Five levels add up to 32 terms.
ADDRESS = 5
#: From the gather stage's choice of a word to its request: three adders, and a queue.
READ_REQUEST = 3 + 2
#: From a request that the scratchpad takes to its words, if they lie in different banks.
SCRATCHPAD_READ = 6
#: From the multiply stage's decision to take a step to the array's operands:
#: two cycles for the addresses, and two in the patch and weight memories.
OPERAND_FETCH = 4
#: From a descriptor's arrival in the multiply stage to its first step.
MULTIPLY_WARM_UP = 3
#: From an address in the result ring to its sums.
RESULT_READ = 4
#: From a row of weights to the weight memory.
WEIGHT_WRITE = 2

# The array.

#: A DSP's operand, pre-adder, product and sum registers, in cycles of the array's clock.
DSP = 4


def cascade(length: int, array_ratio: int) -> int:
    """Returns the latency of `length` DSPs in a chain. The array's have one for two channels."""
    return (length + DSP) // array_ratio + 1


#: The depthwise engine's multipliers: twelve partial products, two in each cycle.
DEPTHWISE_ARRAY = 6

# The Winograd transforms.

#: From a line's last value to its first result: a register, and two levels of adders.
LINE_TRANSFORM = 3
#: From a tile's last value into a transpose buffer to its first value out.
TRANSPOSE = 2
#: From a line's last pair to the results of its ends, in one pass of the output transform.
OUTPUT_PASS = 3


def tile_transform(role: Role, algorithm: Algorithm) -> int:
    """Returns the cycles from a tile's last transfer to its first result, in an idle unit."""
    if role == "output":
        return 2 * OUTPUT_PASS + TRANSPOSE + algorithm.line_entries if algorithm else 0
    if algorithm == Algorithm.DIRECT:
        return 1
    matrix = getattr(TRANSFORMS[algorithm], role)
    last_row_out, first_column_in = len(matrix) - 1, len(matrix[0]) - 1
    # The two passes lie between a register for the values and one for the results.
    return 1 + 2 * LINE_TRANSFORM + last_row_out + TRANSPOSE + first_column_in + 1


# The output stage, in the order of its units.

#: How long before a vector of sums the stage must know of it, to have its biases ready.
BIAS_READ = 4
ADD_BIAS = 1
#: Shifting a Winograd sum. Clipping a direct one takes two cycles, which hide in the division.
NARROW = 1
#: Four adders in a row. Only a core with F(4x4,3x3) has them.
DIVIDE_BY_NINE = 4
RESCALE = 8
#: What rescaling takes besides, if two channels share a DSP.
SHARED_RESCALER = 2
ACTIVATION_TABLE = 2
#: For each of the two axes.
MAX_POOL = 1
#: From a vector of sums to its word, in a core with F(4x4,3x3).
OUTPUT_STAGE = ADD_BIAS + NARROW + DIVIDE_BY_NINE + RESCALE + ACTIVATION_TABLE + 2 * MAX_POOL
