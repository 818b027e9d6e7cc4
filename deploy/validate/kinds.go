package main

import (
	"errors"

	envoygateway "github.com/envoyproxy/gateway/api/v1alpha1"
	contour "github.com/projectcontour/contour/apis/projectcontour/v1"
	contouralpha "github.com/projectcontour/contour/apis/projectcontour/v1alpha1"
	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	istiomesh "istio.io/api/mesh/v1alpha1"
	istionetworking "istio.io/api/networking/v1alpha3"
	istiosecurity "istio.io/api/security/v1beta1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gateway "sigs.k8s.io/gateway-api/apis/v1beta1"
	strictjson "sigs.k8s.io/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// kind is how to check one kind of object. Its type knows the fields, and its
// CRD, if it has one, the values that they take.
type kind struct {
	decode func(document []byte) error
	crds   crdFile
}

const envoyGatewayCRDs = "charts/gateway-helm/charts/crds/crds/generated/gateway.envoyproxy.io_"

var (
	istioCRDs   = crdFile{"istio.io/api", "kubernetes/customresourcedefinitions.gen.yaml"}
	contourCRDs = crdFile{"github.com/projectcontour/contour", "examples/contour/01-crds.yaml"}
)

// kinds are by apiVersion and kind.
var kinds = map[string]kind{
	"v1 Secret":                               {decode: decode[core.Secret]},
	"v1 Service":                              {decode: decode[core.Service]},
	"apps/v1 Deployment":                      {decode: decode[apps.Deployment]},
	"networking.k8s.io/v1 NetworkPolicy":      {decode: decode[networking.NetworkPolicy]},
	"policy/v1 PodDisruptionBudget":           {decode: decode[policy.PodDisruptionBudget]},
	"monitoring.coreos.com/v1 ServiceMonitor": {decode: decode[monitoring.ServiceMonitor]},

	// The values of Istio's chart have no kind.
	" ": {decode: decode[istioValues]},
	"security.istio.io/v1 AuthorizationPolicy": {decode[istioObject[*istiosecurity.AuthorizationPolicy]], istioCRDs},
	"networking.istio.io/v1alpha3 EnvoyFilter": {decode[istioObject[*istionetworking.EnvoyFilter]], istioCRDs},

	"gateway.envoyproxy.io/v1alpha1 SecurityPolicy": {
		decode[envoygateway.SecurityPolicy], crdFile{"github.com/envoyproxy/gateway", envoyGatewayCRDs + "securitypolicies.yaml"},
	},
	"gateway.envoyproxy.io/v1alpha1 EnvoyPatchPolicy": {
		decode[envoygateway.EnvoyPatchPolicy], crdFile{"github.com/envoyproxy/gateway", envoyGatewayCRDs + "envoypatchpolicies.yaml"},
	},
	"gateway.networking.k8s.io/v1beta1 ReferenceGrant": {
		decode[gateway.ReferenceGrant], crdFile{"sigs.k8s.io/gateway-api", "config/crd/standard/gateway.networking.k8s.io_referencegrants.yaml"},
	},

	"projectcontour.io/v1 HTTPProxy":              {decode[contour.HTTPProxy], contourCRDs},
	"projectcontour.io/v1alpha1 ExtensionService": {decode[contouralpha.ExtensionService], contourCRDs},
}

// decode reads as the API server does with strict field validation.
func decode[T any](document []byte) error {
	unknown, err := strictjson.UnmarshalStrict(document, new(T))
	return errors.Join(append(unknown, err)...)
}

type istioValues struct {
	MeshConfig strictMessage[*istiomesh.MeshConfig] `json:"meshConfig"`
}

type istioObject[Spec proto.Message] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta   `json:"metadata"`
	Spec     strictMessage[Spec] `json:"spec"`
}

// strictMessage refuses the unknown fields that Istio's own decoders drop.
type strictMessage[M proto.Message] struct{}

func (*strictMessage[M]) UnmarshalJSON(data []byte) error {
	var message M
	return protojson.Unmarshal(data, message.ProtoReflect().New().Interface())
}
