package view

import "github.com/plangate/plangate/plans/parsed"

// Allow shows a parsed.Access. A list that is absent narrows nothing.
type Allow struct {
	Models    []string `json:"models,omitempty"`
	Paths     []string `json:"paths,omitempty"`
	Methods   []string `json:"methods,omitempty"`
	Origins   []string `json:"origins,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
}

// OfAllow shows an allow, which may be nil.
func OfAllow(a *parsed.Access) *Allow {
	if a == nil {
		return nil
	}
	return &Allow{Models: a.Models, Paths: texts(a.Paths), Methods: a.Methods, Origins: a.Origins, Addresses: texts(a.Addresses)}
}
