# Every kernel, in one translation unit that setup.py compiles once for each instruction set.

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport (
    INFINITY, M_PI, NAN, atan2, ceil, cos, exp, expm1, fabs, floor, hypot, isfinite, log, log1p,
    log2, remainder, sin, sqrt, sqrtf,
)
from libc.stdint cimport (
    int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t,
)
from libc.string cimport memcpy, memmove, memset

import numpy as np

from .specs import Drift, RouteFit, RouteNodes

include "simd.pyx"
include "memory.pyx"
include "algebra.pyx"
include "unscented.pyx"
include "chain.pyx"
include "block.pyx"
include "switching.pyx"
include "graph.pyx"
include "particles.pyx"
include "residuals.pyx"
include "search.pyx"
include "route.pyx"
include "gaussians.pyx"
include "neural_gas.pyx"
include "shrink.pyx"
include "views.pyx"
include "patches.pyx"
include "channels.pyx"
include "information.pyx"
include "dictionary.pyx"
include "cusum.pyx"
