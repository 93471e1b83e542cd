# A small single-clock core that builds and simulates quickly.
board: pynq-z2
array:
  channels: 8
  lanes: 2
  read_ports: 2
buffers:
  scratchpad_words: 4096
  weight_steps: 256
  patch_steps: 128
  bias_words: 128
  pool_words: 64
winograd: [2, 4]
ports:
  data_bits: 64
  burst_beats: 16
  outstanding_bursts: 4
clocks:
  core_mhz: 100
  array_ratio: 1
