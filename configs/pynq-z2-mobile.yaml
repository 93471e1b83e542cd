# The XC7Z020 for networks with depthwise layers. A depthwise engine takes the place of Winograd.
extends: pynq-z2
array:
  depthwise_lanes: 3
buffers:
  scratchpad_words: 15360
  bias_words: 512
  table_blocks: 8
  depthwise_steps: 512
winograd: []
