# The K26. Its block RAM holds 32 x 32 weights only at 8 bits, so there is no Winograd.
# The scratchpad and the biases are in UltraRAM, and the patches in LUTs.
board: kv260
array:
  channels: 32
  lanes: 4
  read_ports: 4
  depthwise_lanes: 2
buffers:
  scratchpad_words: 40960
  weight_steps: 512
  patch_steps: 256
  bias_words: 4096
  pool_words: 512
winograd: []
ports:
  data_bits: 128
  burst_beats: 16
  outstanding_bursts: 8
clocks:
  core_mhz: 220
  array_ratio: 2
