# The XC7Z020, with every DSP in use. The keys are described in docs/configuration.md.
board: pynq-z2
array:
  channels: 16
  lanes: 3
  read_ports: 3
buffers:
  scratchpad_words: 13824
  weight_steps: 512
  patch_steps: 512
  bias_words: 1024
  pool_words: 512
winograd: [2, 4]
ports:
  data_bits: 64
  burst_beats: 16
  outstanding_bursts: 8
clocks:
  core_mhz: 166.25
  array_ratio: 2
