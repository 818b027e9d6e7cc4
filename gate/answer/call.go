package answer

// CallHeader has the id of a call's record.
const CallHeader = "x-plangate-call"

// SetCallID tells the caller under which id the books have the request.
func (d *Decision) SetCallID(id string) {
	d.CallID = id
	d.addHeader(CallHeader, id)
}
