#pragma once

/// Every vendor's policy and dialect, and HAMi's configuration. A policy's own header needs no JSON.

#include <gpualloc/vendors/amd.hpp>
#include <gpualloc/vendors/ascend.hpp>
#include <gpualloc/vendors/aws_neuron.hpp>
#include <gpualloc/vendors/biren.hpp>
#include <gpualloc/vendors/config.hpp>
#include <gpualloc/vendors/demand.hpp>
#include <gpualloc/vendors/description.hpp>
#include <gpualloc/vendors/dialect.hpp>
#include <gpualloc/vendors/enflame.hpp>
#include <gpualloc/vendors/hami.hpp>
#include <gpualloc/vendors/iluvatar.hpp>
#include <gpualloc/vendors/keys.hpp>
#include <gpualloc/vendors/kunlun.hpp>
#include <gpualloc/vendors/metax.hpp>
#include <gpualloc/vendors/mthreads.hpp>
#include <gpualloc/vendors/node_lock.hpp>
#include <gpualloc/vendors/nvidia.hpp>
#include <gpualloc/vendors/stray_lock.hpp>
#include <gpualloc/vendors/vastai.hpp>
#include <gpualloc/vendors/vendor.hpp>
