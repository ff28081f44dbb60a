#pragma once

/// Kubernetes objects, watch events, admission and the writes that a host makes.

#include <gpualloc/kube/action.hpp>
#include <gpualloc/kube/admission.hpp>
#include <gpualloc/kube/election.hpp>
#include <gpualloc/kube/follower.hpp>
#include <gpualloc/kube/json.hpp>
#include <gpualloc/kube/meta.hpp>
#include <gpualloc/kube/node.hpp>
#include <gpualloc/kube/plan.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/kube/pod.hpp>
#include <gpualloc/kube/pod_edit.hpp>
#include <gpualloc/kube/resource_quota.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <gpualloc/kube/stream.hpp>
