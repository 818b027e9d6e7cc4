package descriptors

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/plangate/plangate/store"
)

// Record names are part of the stored format:
//
//	NAMESPACE:{d:VALUES}:KEYS          a descriptor's counters
//	NAMESPACE:{q:DOMAIN}:KEYS:VALUES   a quota's; a domain's quotas share a Cluster slot
//
// Each capitalised part after the namespace is a digest, and KEYS covers the
// domain. An override that shares no rule's counter adds ":SECONDS".

const digestBytes = 15

type digest [digestBytes / 3 * 4]byte

func digestOf(b []byte) (d digest) {
	sum := sha256.Sum256(b)
	base64.RawURLEncoding.Encode(d[:], sum[:digestBytes])
	return d
}

func appendSized(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func digestText(text string) string { return digestKeys(text, nil) }

func digestKeys(domain string, entries []Entry) string {
	b := appendSized(nil, domain)
	for _, e := range entries {
		b = appendSized(b, e.Key)
	}
	d := digestOf(b)
	return string(d[:])
}

// namer names the records of one request.
type namer struct {
	namespace string
	domain    *domain
	// values is the text of valuesDigest, which the next descriptor often repeats.
	values, scratch []byte
	valuesDigest    digest
}

// name takes the rule whose counters a descriptor uses, or else nil and the
// period of its override.
func (n *namer) name(entries []Entry, r *rule, period time.Duration, quota bool) store.Key {
	b, rulesKeys := n.scratch[:0], r != nil
	for i, e := range entries {
		if r != nil && r.path[i].shared {
			b = appendSized(appendSized(append(b, '*'), r.path[i].Key), r.path[i].Value)
		} else {
			b = appendSized(append(b, '='), e.Value)
		}
		rulesKeys = rulesKeys && e.Key == r.path[i].Key
	}
	if n.scratch = b; len(b) == 0 || !slices.Equal(b, n.values) {
		n.values, n.scratch, n.valuesDigest = b, n.values, digestOf(b)
	}
	var key store.Key
	var keys, suffix string
	if rulesKeys {
		keys, key.Class = r.keysDigest, r.class
	} else {
		keys = digestKeys(n.domain.name, entries)
	}
	if r == nil {
		suffix = ":" + strconv.FormatInt(int64(period/time.Second), 10)
	}
	if quota {
		key.Name = n.quotaTag() + ":" + keys + ":" + string(n.valuesDigest[:]) + suffix
	} else {
		key.Name = n.namespace + ":{d:" + string(n.valuesDigest[:]) + "}:" + keys + suffix
	}
	return key
}

func (n *namer) quotaTag() string { return n.namespace + ":{q:" + n.domain.digest + "}" }
