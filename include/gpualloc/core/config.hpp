#pragma once

/// The version, how the library is compiled, and everything that is particular to a compiler.

#if !defined(__GNUC__) || !defined(__SIZEOF_INT128__)
#error "gpualloc needs a 64-bit GCC or Clang: it counts addresses and quantities in __int128"
#endif

#define GPUALLOC_VERSION_MAJOR 0
#define GPUALLOC_VERSION_MINOR 1
#define GPUALLOC_VERSION_PATCH 0
/// For comparisons in `#if`: version 1.2.3 is 10203.
#define GPUALLOC_VERSION (GPUALLOC_VERSION_MAJOR * 10000 + GPUALLOC_VERSION_MINOR * 100 + GPUALLOC_VERSION_PATCH)

/// Marks a function that is defined in an `impl/*.ipp` file. By default its header includes that file. A program that
/// links `gpualloc::compiled` has GPUALLOC_SEPARATE_COMPILATION defined, and takes the function from that library.
#ifdef GPUALLOC_SEPARATE_COMPILATION
#define GPUALLOC_DECL
#else
#define GPUALLOC_DECL inline
#endif

#define GPUALLOC_ALWAYS_INLINE [[gnu::always_inline]]
#define GPUALLOC_NOINLINE [[gnu::noinline]]
#define GPUALLOC_FLATTEN [[gnu::flatten]]
/// Makes an alias of a number into a vector of such numbers, `bytes` long.
#define GPUALLOC_VECTOR(bytes) __attribute__((vector_size(bytes)))

/// Starts to load `address` into the cache. The empty statement keeps a loop that does nothing else from being removed.
#define GPUALLOC_PREFETCH(address) \
  do {                             \
    __builtin_prefetch(address);   \
    __asm__ volatile("");          \
  } while (false)

/// Hides from the optimiser where a floating-point variable came from, so that it cannot fuse two operations.
#if defined(__SSE2__)
#define GPUALLOC_OPAQUE(variable) __asm__("" : "+x"(variable))
#elif defined(__aarch64__)
#define GPUALLOC_OPAQUE(variable) __asm__("" : "+w"(variable))
#else
#define GPUALLOC_OPAQUE(variable) __asm__("" : "+m"(variable))
#endif
