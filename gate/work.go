package gate

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
)

// work is what a request does at an LLM API, as far as its path and headers tell.
func (r *readings) work() meter.Work {
	if r.cachedWork == nil {
		r.cachedWork = new(r.distrustIfFree(meter.WorkOf(r.method(), r.request.Target, r.upgrade())))
	}
	return *r.cachedWork
}

// distrustIfFree meters a request whose path some server may read as another.
func (r *readings) distrustIfFree(work meter.Work) meter.Work {
	if work == meter.Free && !r.path.Plain {
		return meter.Metered
	}
	return work
}

// upgrade is the protocol that the request offers to switch to, over HTTP/1.1 or HTTP/2.
func (r *readings) upgrade() string {
	upgrade, _ := r.request.Header("upgrade")
	protocol, _ := r.request.Header(":protocol")
	return cmp.Or(upgrade, protocol)
}

// needsBody reports whether a rule reads this request's body. One with an LLM charge
// has nothing to find in a call that it will not meter, such as a file's upload.
func (r *readings) needsBody(rule *parsed.Rule) bool {
	if !rule.ChargesLLM() {
		return rule.ReadsBody()
	}
	// A lax server would run a call that a GET has for its body.
	onlyReads := r.method() == http.MethodGet || r.method() == http.MethodHead
	return r.work() == meter.Metered || r.work() == meter.Free && onlyReads
}

// cannotMeter reports whether the rule has an LLM charge that would never learn the
// cost of some work, and does not let that work through.
func (m *match) cannotMeter(work meter.Work) bool {
	if work == meter.Metered || work == meter.Free {
		return false
	}
	// An API may ignore a POST's offer to upgrade, and run an ordinary call.
	r := m.readings
	mayBeOrdinary := !r.path.Plain || r.upgrade() != "" && slices.Contains(r.methods, http.MethodPost)
	return mayBeOrdinary || !slices.Contains(m.rule.Unmetered, work)
}

// unlessEvading makes a rule apply to work that it must refuse, even if the method
// or body does not fit: a WebSocket is a GET, and names its model later.
func (m *match) unlessEvading(result fit) fit {
	if result.level == noFit && m.rule.ChargesLLM() && m.cannotMeter(m.readings.work()) {
		return fit{looseFit, "the request cannot be metered"}
	}
	return result
}

func unmeteredWork(rule *parsed.Rule, work meter.Work) *refusal {
	refused := badRequest(fmt.Sprintf("The request is refused, as the cost of such work (%s) cannot be metered.", work))
	refused.Rule = rule.Name
	return refused
}
