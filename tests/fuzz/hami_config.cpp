#include <gpualloc/vendors/hami.hpp>

#include "document.hpp"

gpualloc::Config fuzz::hami_config(const Json& changes) {
  static const Config defaults = hami::config();
  return changes.is_null() ? defaults : hami::config(changes);
}
