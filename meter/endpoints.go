package meter

import (
	"net/http"
	"strings"
)

// Work says whether a request runs a model, and whether its response tells the cost.
type Work string

const (
	// Metered work states its usage in the response. An unknown path is taken for such.
	Metered Work = ""
	// Free work runs no model that the vendor charges for. Usage in its response
	// is that of an earlier call, or a mere count.
	Free Work = "free"
)

// The kinds of work whose cost never passes the proxy. Each value is its name in a policy.
const (
	// WebSocket is also a call that opens a realtime session by other means.
	WebSocket Work = "websocket"
	// Background work goes on after its response has ended.
	Background Work = "background"
	Batches    Work = "batches"
	FineTuning Work = "fine_tuning"
	// NoUsage asks for an answer in a format that states no usage, such as subtitles.
	NoUsage Work = "no_usage"
)

// Unmetered lists the kinds of work that cannot be metered.
var Unmetered = []Work{WebSocket, Background, Batches, FineTuning, NoUsage}

// WorkOf tells a request's work without its body, which may still turn Metered
// into another. Target is the path and query as sent, and upgrade is that header.
// A method of "" is one that is in doubt, and is never Free.
func WorkOf(method, target, upgrade string) Work {
	e := findEndpoint(method, parsePath(target), upgrade)
	if e.unlessField != "" {
		return Metered
	}
	return e.work
}

// output is what a metered endpoint produces.
type output uint8

const (
	textOutput output = iota
	// noOutput is for embeddings, which are billed by their input alone.
	noOutput
	rankingOutput
	imageOutput
	speechOutput
	transcriptOutput
)

// endpoint describes some paths of an API. The zero value is a plain call to a model.
type endpoint struct {
	// paths are patterns in lower case, with white space between them, for what
	// follows the API's version. "*" is any text within a segment, and a final
	// "**" is any number of segments.
	paths string
	// reads says that the row is for GET, HEAD and DELETE, and not for other methods.
	reads bool
	work  Work
	// unlessField, if a body has it, makes Free work Metered.
	unlessField string

	output output
	// takesForm says that the body may be multipart, which other metered ones may not.
	takesForm bool
	// statingFormats, if set, are the only values of response_format whose answer
	// states its usage.
	statingFormats []string
}

// freeRoutes go by their first segment, which has no star.
var freeRoutes, chargedRoutes = func() (free map[string][]route, charged []route) {
	free = map[string][]route{}
	for _, e := range fromVendors(func(v vendor) []endpoint { return v.endpoints }) {
		for pattern := range strings.FieldsSeq(e.paths) {
			r := newRoute(pattern, &e)
			if e.work == Free {
				first, _, _ := strings.Cut(pattern, "/")
				free[first] = append(free[first], r)
			} else {
				charged = append(charged, r)
			}
		}
	}
	return free, charged
}()

// findEndpoint errs on the side of a charge. A row that costs something fits any
// path that ends as it does. A free one must fit the whole of a plain path.
func findEndpoint(method string, path urlPath, upgrade string) endpoint {
	if method == http.MethodConnect || strings.Contains(strings.ToLower(upgrade), "websocket") {
		return endpoint{work: WebSocket}
	}
	reads := onlyReads(method)
	for _, r := range chargedRoutes {
		if r.reads == reads && r.fitsEnd(path.lower) {
			return *r.endpoint
		}
	}
	inAPI := path.withinAPI()
	if path.isAmbiguous || method == "" || len(inAPI) == 0 {
		return endpoint{}
	}
	for _, r := range freeRoutes[inAPI[0]] {
		if r.reads == reads && r.fits(inAPI) && !r.hidesOperation(inAPI) {
			return *r.endpoint
		}
	}
	return endpoint{}
}

// onlyReads reports whether a method starts no work.
func onlyReads(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodDelete
}
