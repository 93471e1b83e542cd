"""The on-chip memory for activations: its banks, and who may use them in each cycle."""
