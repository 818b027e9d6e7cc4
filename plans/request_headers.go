package plans

// OwnHeaderPrefix starts the request headers that only plangate may set.
const OwnHeaderPrefix = "x-plangate-"

// MethodOverrideHeaders make some servers treat a request as having another
// method, so the limits of a rule on that method apply too.
var MethodOverrideHeaders = []string{"x-http-method-override", "x-http-method", "x-method-override"}

// ForwardedHostHeader makes some servers treat a request as being for another
// host, so the limits of a rule on that host apply too.
const ForwardedHostHeader = "x-forwarded-host"

// ProtectedHeaders lists, sorted, the request headers that the policy reads.
//
// CGI, WSGI and PHP servers read "x_api_key" or "x.api.key" as "x-api-key". So a
// header that differs from one of these only in its punctuation must be removed
// before the API, or it would pass the policy unseen.
func (p *Policy) ProtectedHeaders() []string {
	names := []string{"x-forwarded-for"}
	for _, fact := range p.Facts() {
		name, isHeader := Header.Name(fact)
		if isHeader {
			names = append(names, name)
		}
	}
	return sortedSet(names)
}
