// The bare pass alone, as the peer of figures that are measured from Python.

#include "support/bare_pass.hpp"

BENCHMARK(bare_pass)->MinTime(0.1);
