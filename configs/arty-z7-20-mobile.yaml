# The same chip as the PYNQ-Z2, and so the same core for networks with depthwise layers.
extends: pynq-z2-mobile
board: arty-z7-20
