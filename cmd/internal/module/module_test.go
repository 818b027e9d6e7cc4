package module

import (
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/door/inline"
)

func TestOnlyStringsOfTheMetadataAreKept(t *testing.T) {
	var r inline.Request
	err := addMetadata(&r, `{"shop": {"tenant": "a", "size": 3}, "absent": null,
		"envoy.filters.http.jwt_authn": {"claims": {"sub": "ann", "exp": 1, "roles": ["x"]}, "failure": {"message": "old"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	var kept []string
	for _, attribute := range r.Attributes {
		kept = append(kept, string(attribute.Fact)+"="+attribute.Value)
	}
	slices.Sort(kept)
	got, want := strings.Join(kept, " "), "claim.sub=ann jwt.failure=old metadata.shop:tenant=a"
	if got != want {
		t.Errorf("kept %q, want %q", got, want)
	}
}
