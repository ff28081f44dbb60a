// Alone in its unit, where the compiler inlines the lexer's work on each byte unaided.

#include <gpualloc/kube/impl/read_stream.ipp>
