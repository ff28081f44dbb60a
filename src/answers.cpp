#include <gpualloc/cluster/impl/answers.ipp>
#include <gpualloc/cluster/impl/rules.ipp>
#include <gpualloc/cluster/impl/subject.ipp>
#include <gpualloc/cluster/impl/to_json.ipp>
