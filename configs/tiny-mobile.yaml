# A small core with a depthwise engine, which builds and simulates quickly.
extends: tiny
array:
  read_ports: 3
  depthwise_lanes: 3
buffers:
  table_blocks: 4
winograd: []
clocks:
  array_ratio: 2
