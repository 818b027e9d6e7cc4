package price

import (
	"maps"
	"math/big"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/store"
)

// Rates has what a million tokens of each kind cost, in millionths of the
// currency. That is also what one token costs in trillionths.
type Rates map[meter.Kind]int64

// nearestKind leads from each kind, in one or more steps, to input or output.
var nearestKind = map[meter.Kind]meter.Kind{
	meter.CachedInput:      meter.Input,
	meter.CacheWrite:       meter.Input,
	meter.CacheWrite1h:     meter.CacheWrite,
	meter.AudioInput:       meter.Input,
	meter.CachedAudioInput: meter.CachedInput,
	meter.ImageInput:       meter.Input,
	meter.AudioOutput:      meter.Output,
	meter.ImageOutput:      meter.Output,
}

// Has reports whether a kind has a price. Images in a prompt need none of their
// own, as most models bill them as input.
func (r Rates) Has(kind meter.Kind) bool {
	_, has := r[kind]
	return has || kind == meter.ImageInput
}

// Nearest returns a kind's rate, or else that of the nearest kind which has one.
func (r Rates) Nearest(kind meter.Kind) int64 {
	rate, has := r[kind]
	nearest, hasNearest := nearestKind[kind]
	if has || !hasNearest {
		return rate
	}
	return r.Nearest(nearest)
}

// WithDefaults returns a copy that has the four kinds of every Price.
func (r Rates) WithDefaults() Rates {
	all := Rates{}
	for _, kind := range []meter.Kind{meter.Input, meter.CachedInput, meter.CacheWrite, meter.Output} {
		all[kind] = r.Nearest(kind)
	}
	maps.Copy(all, r)
	return all
}

// ForLongPrompt returns a copy with some rates changed. Vendors price their cache
// as a multiple of input, so a cache rate that is not among the changes follows that.
func (r Rates) ForLongPrompt(changes Rates) Rates {
	long := maps.Clone(r)
	input, changesInput := changes[meter.Input]
	for _, kind := range []meter.Kind{meter.CachedInput, meter.CacheWrite, meter.CacheWrite1h} {
		if changesInput && r.Has(kind) && r[meter.Input] > 0 {
			scaled := new(big.Int).Mul(big.NewInt(r[kind]), big.NewInt(input))
			long[kind] = divideUp(scaled, r[meter.Input], store.MaxCount)
		}
	}
	maps.Copy(long, changes)
	return long
}
