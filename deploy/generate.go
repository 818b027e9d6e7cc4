// Package deploy holds the Helm chart and the meshes' manifests, and their tests.
package deploy

//go:generate go run ../cmd/plangate envoy --for istio --policy policy.yaml --out-dir istio
//go:generate go run ../cmd/plangate envoy --for envoy-gateway --listener tcp-80 --policy policy.yaml --out-dir envoy-gateway
//go:generate go run ../cmd/plangate envoy --for contour --policy policy-contour.yaml --out-dir contour
