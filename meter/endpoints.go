package meter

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
)

// Unmetered lists the kinds of work that cannot be metered.
var Unmetered = []Work{WebSocket, Background, Batches, FineTuning}

// WorkOf tells a request's work without its body, which may still turn Metered
// into Background. Target is the path and query as sent, and upgrade is that header.
func WorkOf(method, target, upgrade string) Work {
	if upgrade != "" {
		return WebSocket
	}
	return Metered
}
