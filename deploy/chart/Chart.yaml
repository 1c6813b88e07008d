apiVersion: v2
name: kubehook
description: Runs sandboxed WASM plugins on Kubernetes events, and reloads them live
type: application
# The newest fields in use are on by default since 1.27: a PodDisruptionBudget's unhealthyPodEvictionPolicy, and a
# topology spread constraint's matchLabelKeys. The `-0` admits versions with a provider's suffix, such as v1.34.1-eks.
kubeVersion: ">=1.27.0-0"
version: 0.1.0
appVersion: 0.1.0
