package redisstore

import "time"

const (
	// farFrom is the round trip from which a Redis counts as distant.
	farFrom = 500 * time.Microsecond
	// workPerCall is about the time that Redis and this process spend on one call of a batch.
	workPerCall = 10 * time.Microsecond
	// The first sample has firstSample trips, and each later one twice as many, up to maxSample.
	firstSample = 8
	maxSample   = 1024
)

// distance estimates the network's round trip to one server, from the times of
// batches. The zero value takes the server to be near.
//
// A busy Redis must not pass for a distant one, since more and smaller batches
// would make it busier. So any quick trip lowers the estimate at once, and it
// rises only to the quickest of many trips that queued behind no other batch.
type distance struct {
	roundTrip time.Duration
	// isKnown says that a quick trip or a whole sample backs the estimate.
	isKnown bool

	// quickest is the shortest of the sample's trips so far.
	quickest   time.Duration
	sampled    int
	sampleSize int
}

func (d *distance) isFar() bool { return d.roundTrip >= farFrom }

// note takes the time of a batch that was answered. alone says that no other was ahead of it.
func (d *distance) note(took time.Duration, calls int, alone bool) {
	trip := max(took-time.Duration(calls)*workPerCall, 0)
	d.roundTrip = min(d.roundTrip, trip)
	if trip < farFrom {
		d.isKnown = true
	}
	if !alone {
		return
	}
	if d.sampled == 0 || trip < d.quickest {
		d.quickest = trip
	}
	d.sampled++
	size := max(d.sampleSize, firstSample)
	if d.sampled == size {
		d.roundTrip = d.quickest
		d.isKnown = true
		d.sampled = 0
		d.sampleSize = min(2*size, maxSample)
	}
}

// doubt starts the samples anew. After a failure, another server may have taken over.
func (d *distance) doubt() { *d = distance{roundTrip: d.roundTrip} }
