package meter

// vendor describes one API. No setting names the vendor of a call, so the rows of
// all vendors apply to every call, and a vendor lists only what no other has.
//
// A field's path has dots between its names. In an answer, "[]" after a name
// stands for each item of that list.
type vendor struct {
	// endpoints are the paths that are not plain calls to a model.
	endpoints []endpoint
	// outputLimits are the fields of a request that bound the tokens of one answer,
	// answerCounts those that ask for several, and tiers those that ask for a tier.
	outputLimits, answerCounts, tiers []string
	// tierHeaders ask for a tier, or say which the call got.
	tierHeaders []string
	signs       []sign

	// usageObjects are where an answer has an object with usageFields in it.
	usageObjects []string
	usageFields  map[string]role
	// parts are more such objects, for work that the answer's own usage leaves out.
	parts map[string]partType
	// fields are the other fields of an answer, or of an event in a stream.
	fields     map[string]role
	breakdowns []breakdown
	tallies    []tally
	// countHeaders are the response's headers that state a count.
	countHeaders map[string]role
	// wrapper is the field in which an event holds the whole answer.
	wrapper string
	// events has the types of event that matter.
	events map[string]event
}

var vendors = []vendor{openAI, anthropic, google, bedrock, cohere, openAICompatible, ollama}

// fromVendors joins one list of all vendors.
func fromVendors[T any](list func(vendor) []T) []T {
	var all []T
	for _, v := range vendors {
		all = append(all, list(v)...)
	}
	return all
}
