# The safe first bitstream: one clock, ample timing margin, and a third of the DSPs left free.
extends: pynq-z2
array:
  lanes: 1
  read_ports: 1
clocks:
  core_mhz: 150
  array_ratio: 1
