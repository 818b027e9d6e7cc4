apiVersion: v2
name: plangate
description: Limits an API behind Envoy, by plan.
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
