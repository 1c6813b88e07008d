apiVersion: v2
name: kubehook
description: Runs sandboxed WASM plugins on Kubernetes events, and reloads them live
type: application
version: 0.1.0
appVersion: 0.1.0
