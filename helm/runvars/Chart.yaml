apiVersion: v2
name: runvars
description: A gRPC sidecar that gives workflow workers per-execution variables on Redis
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [workflow, sidecar, grpc, redis]
