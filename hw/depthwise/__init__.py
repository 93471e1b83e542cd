"""The engine that runs `Depthwise` descriptors beside the array, with multipliers made of LUTs."""
