#pragma once

#include <gpualloc/core/config.hpp>

namespace gpualloc::detail {

// NOLINTBEGIN(modernize-use-using): only a typedef takes __extension__ in every supported compiler.
__extension__ typedef __int128 Int128;
__extension__ typedef unsigned __int128 Uint128;
// NOLINTEND(modernize-use-using)

}  // namespace gpualloc::detail
