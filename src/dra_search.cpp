#include <gpualloc/dra/impl/question.ipp>
