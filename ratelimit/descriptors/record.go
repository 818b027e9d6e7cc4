package descriptors

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/plangate/plangate/store"
)

// Record names are part of the stored format:
//
//	NAMESPACE:{d:VALUES}:DOMAIN        the common record of descriptors with equal values
//	NAMESPACE:{d:VALUES}:KEYS          a descriptor whose keys no salt stands for
//	NAMESPACE:{q:DOMAIN}:KEYS:VALUES   a quota; a domain's quotas share a Cluster slot
//	RECORD:?KEYS                       the mark of a counter in one of those that was checked
//
// Each capitalised part after the namespace is a digest, and KEYS covers the
// domain. An override that shares no rule's counter adds ":SECONDS". A rule's
// limits are salted by its KEYS, so each has its own counter in the common record.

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

func saltOf(keysDigest string) uint32 { return crc32.ChecksumIEEE([]byte(keysDigest)) }

// namer names the records of one request.
type namer struct {
	namespace string
	domain    *domain
	// values is the text of valuesDigest, which the next descriptor often repeats.
	values, scratch []byte
	valuesDigest    digest
	// common is the name of those values' common record, once it was needed.
	common string
}

func (n *namer) start(namespace string, d *domain) {
	n.namespace, n.domain, n.common = namespace, d, ""
}

// name takes the rule whose counters a descriptor uses, or else nil and the
// period of its override. The record and the digest of the keys name a counter.
func (n *namer) name(entries []Entry, r *rule, period time.Duration, quota bool) (key store.Key, keys string) {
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
		n.values, n.scratch, n.valuesDigest, n.common = b, n.values, digestOf(b), ""
	}
	var suffix string
	if rulesKeys {
		keys, key.Class = r.keysDigest, r.class
	} else {
		keys = digestKeys(n.domain.name, entries)
	}
	if r == nil {
		suffix = ":" + strconv.FormatInt(int64(period/time.Second), 10)
	}
	switch {
	case quota:
		key.Name = n.quotaTag() + ":" + keys + ":" + string(n.valuesDigest[:]) + suffix
	case !rulesKeys || r.apart:
		key.Name = n.namespace + ":{d:" + string(n.valuesDigest[:]) + "}:" + keys + suffix
	default:
		if n.common == "" {
			n.common = n.namespace + ":{d:" + string(n.valuesDigest[:]) + "}:" + n.domain.digest
		}
		key.Name = n.common
	}
	return key, keys
}

func (n *namer) quotaTag() string { return n.namespace + ":{q:" + n.domain.digest + "}" }
