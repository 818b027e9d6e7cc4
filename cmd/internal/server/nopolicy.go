package server

import (
	"cmp"
	"net/http"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/plans"
)

// standIn refuses whatever is asked of a policy. Its limit's name tells the caller why.
const standIn = `
headers: none
anonymous: none
plans: {none: {unlimited: true}}
rules:
  name: no-policy
  by: all
  limits: {rate: 0/s, name: plangate-has-no-policy}
  refusal: {status: 503}
`

// standInPolicy takes the policy's place where there are only descriptor files.
func (s *service) standInPolicy() (*plans.Policy, error) {
	policy, err := plans.Parse("built-in", []byte(standIn))
	if err == nil {
		policy.Namespace = cmp.Or(s.DescriptorsNamespace, policy.Namespace)
	}
	return policy, err
}

// needsPolicy refuses calls that would report success and do nothing.
func (s *service) needsPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.hasPolicy.Load() {
			admin.WriteProblem(w, http.StatusConflict, "this server has no policy, and keys, usage, resets and bans do not apply to descriptor files")
			return
		}
		next.ServeHTTP(w, r)
	})
}
