package main

import (
	"errors"

	envoygateway "github.com/envoyproxy/gateway/api/v1alpha1"
	contour "github.com/projectcontour/contour/apis/projectcontour/v1"
	contouralpha "github.com/projectcontour/contour/apis/projectcontour/v1alpha1"
	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	istionetworking "istio.io/api/networking/v1alpha3"
	admission "k8s.io/api/admissionregistration/v1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"google.golang.org/protobuf/encoding/protojson"
)

// decoders are by apiVersion and kind.
var decoders = map[string]func(document []byte) error{
	"v1 Secret":                               decode[core.Secret],
	"v1 Service":                              decode[core.Service],
	"apps/v1 Deployment":                      decode[apps.Deployment],
	"networking.k8s.io/v1 NetworkPolicy":      decode[networking.NetworkPolicy],
	"policy/v1 PodDisruptionBudget":           decode[policy.PodDisruptionBudget],
	"monitoring.coreos.com/v1 ServiceMonitor": decode[monitoring.ServiceMonitor],

	"networking.istio.io/v1alpha3 EnvoyFilter": decode[envoyFilter],

	"gateway.envoyproxy.io/v1alpha1 EnvoyPatchPolicy":                  decode[envoygateway.EnvoyPatchPolicy],
	"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy":        decode[admission.ValidatingAdmissionPolicy],
	"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding": decode[admission.ValidatingAdmissionPolicyBinding],

	"projectcontour.io/v1 HTTPProxy":              decode[contour.HTTPProxy],
	"projectcontour.io/v1alpha1 ExtensionService": decode[contouralpha.ExtensionService],
}

// decode reads as the API server does with strict field validation.
func decode[T any](document []byte) error {
	unknown, err := strictjson.UnmarshalStrict(document, new(T))
	return errors.Join(append(unknown, err)...)
}

type envoyFilter struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     envoyFilterSpec   `json:"spec"`
}

// envoyFilterSpec refuses the unknown fields that Istio's own decoder drops.
type envoyFilterSpec struct{}

func (*envoyFilterSpec) UnmarshalJSON(data []byte) error {
	return protojson.Unmarshal(data, new(istionetworking.EnvoyFilter))
}
