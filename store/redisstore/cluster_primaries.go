package redisstore

import (
	"context"
	"maps"
	"slices"
	"strconv"
)

// maxTagsTried finds a tag for a primary that has as few as a thousandth of the slots.
const maxTagsTried = 10_000

// notePrimary is called before a call goes to an address. One that was not among the
// primaries has taken over from another, and starts a generation.
func (k *cluster) notePrimary(address string) {
	if k.knownPrimaries()[address] {
		return
	}
	k.listing.Lock()
	defer k.listing.Unlock()
	known := k.knownPrimaries()
	if known[address] {
		return
	}
	if known != nil {
		k.store.generation.count.Add(1)
	}
	ctx, cancel := context.WithTimeout(context.Background(), k.store.options.Timeout)
	defer cancel()
	addresses := map[string]bool{address: true}
	primaries, _ := k.store.primaries(ctx) // Any that is missing only starts another generation.
	for _, primary := range primaries {
		addresses[primary.Options().Addr] = true
	}
	k.addresses.Store(&addresses)
}

// knownPrimaries is nil before the first call.
func (k *cluster) knownPrimaries() map[string]bool {
	known := k.addresses.Load()
	if known == nil {
		return nil
	}
	return *known
}

// tagOfEachPrimary returns for each primary the lowest number that it has as a hash tag.
func (k *cluster) tagOfEachPrimary(ctx context.Context) []string {
	tags := map[string]string{}
	for number := range maxTagsTried {
		tag := strconv.Itoa(number)
		primary, err := k.primary(ctx, tag)
		if err != nil {
			break
		}
		address := primary.Options().Addr
		if tags[address] == "" {
			tags[address] = tag
		}
		if len(tags) >= len(k.knownPrimaries()) {
			break
		}
	}
	return slices.Collect(maps.Values(tags))
}
