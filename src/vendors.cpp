#include <gpualloc/core/config.hpp>
