package plans

import (
	"reflect"
	"strings"
	"testing"
)

func TestBuildGivesWhatTheFileWould(t *testing.T) {
	built, err := Build(Spec{
		Namespace: "shop", Anonymous: "free",
		Identity: IdentitySpec{KeyHeaders: []string{"X-Token"}, TrustedProxies: []string{"10.0.0.0/8"}},
		Plans:    map[string]PlanSpec{"free": {Limits: []string{"5/s", "100/day"}, Concurrent: 2}, "staff": {Unlimited: true}},
		Rules: []RuleSpec{{
			Name: "search", By: []string{"address"}, Limits: []string{"1/min"}, Concurrent: 3,
			Match: MatchSpec{Paths: []string{"/search"}, Methods: []string{"POST"}},
		}},
	})
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := Parse("file", []byte(`
identity: {key_headers: X-Token, trusted_proxies: 10.0.0.0/8}
anonymous: free
plans: {free: {limits: [5/s, 100/day], concurrent: 2}, staff: {unlimited: true}}
rules: [{name: search, by: address, limits: 1/min, concurrent: 3, match: {path: /search, method: POST}}]`))
	if err != nil {
		t.Fatal(err)
	}
	parts := func(p *Policy) []any {
		return []any{p.Identity, p.Anonymous.Terms, p.Plans[1].Terms, p.Rules[0].Match, p.Rules[0].By, p.Anonymous.TermsOf(p.Rules[0])}
	}
	if got, want := parts(built), parts(loaded); built.Namespace != "shop" || !reflect.DeepEqual(got, want) {
		t.Errorf("got %s %+v, want %+v", built.Namespace, got, want)
	}
}

func TestBuildKeepsAnExpressionWhole(t *testing.T) {
	rule := RuleSpec{Name: "r", Limits: []string{"1/s"}, Match: MatchSpec{When: "1 < 2 &&\n\"é😀: #\" != '\\\\'"}}
	_, err := Build(Spec{Identity: IdentitySpec{TrustedHops: 1}, Rules: []RuleSpec{rule}})
	if err != nil {
		t.Error(err)
	}
}

func TestBuildNamesEveryFault(t *testing.T) {
	_, err := Build(Spec{Anonymous: "gratis", Plans: map[string]PlanSpec{"free": {Limits: []string{"5/fortnight"}}}})
	if err == nil || !strings.Contains(err.Error(), "gratis") || !strings.Contains(err.Error(), "fortnight") || strings.Contains(err.Error(), "spec:") {
		t.Error(err)
	}
	_, err = Build(Spec{})
	if err == nil {
		t.Error("an empty spec was accepted")
	}
}
