#pragma once

/// Errors, results, owners, quantities, the life cycle's stages and the locking wrapper.

#include <gpualloc/core/config.hpp>
#include <gpualloc/core/error.hpp>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/ledger.hpp>
#include <gpualloc/core/locked.hpp>
#include <gpualloc/core/note.hpp>
#include <gpualloc/core/owner.hpp>
#include <gpualloc/core/quantity.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/core/retry.hpp>
#include <gpualloc/core/role.hpp>
#include <gpualloc/core/text_map.hpp>
#include <gpualloc/core/time.hpp>
