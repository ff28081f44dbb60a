apiVersion: v2
name: gpualloc
description: A scheduler and an admission webhook in place of HAMi's. HAMi's device plugins stay.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
