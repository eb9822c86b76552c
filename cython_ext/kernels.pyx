# Every kernel, in one translation unit that setup.py compiles once for each instruction set.

include "lanes.pyx"
include "algebra.pyx"
include "chain.pyx"
include "block.pyx"
include "switching.pyx"
include "gaussians.pyx"
include "neural_gas.pyx"
include "shrink.pyx"
include "channels.pyx"
include "fusion.pyx"
