package descriptors

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"regexp"
	"strconv"
	"time"

	"github.com/plangate/plangate/store"
)

// Record names are part of the stored format:
//
//	NAMESPACE:{d:VALUES}:DOMAIN        the record that descriptors with equal values share
//	NAMESPACE:{d:VALUES}:KEYS          a descriptor that needs a record of its own
//	NAMESPACE:{q:DOMAIN}:KEYS:VALUES   a quota; a domain's quotas share a Cluster slot
//	RECORD:?KEYS                       the flag that a check left on a counter in one of those
//	NAMESPACE:{m:RULE}                 the flag that first calls left on a rule
//
// Each capitalised part after the namespace is a digest. KEYS covers the domain, and
// RULE covers the domain and the rule's keys and values. An override that shares no
// rule's counter adds ":SECONDS". A rule's limits are salted by its KEYS, so each
// has its own counter in a shared record.

var namespacePattern = regexp.MustCompile(`^[\w.+:-]{1,64}$`)

// IsNamespace reports whether a text may start the names of records. Braces, for
// one, would change their Cluster slots.
func IsNamespace(text string) bool { return namespacePattern.MatchString(text) }

const digestBytes = 15

// digest is the start of a SHA-256, in base64.
type digest [digestBytes / 3 * 4]byte

func digestOf(b []byte) (d digest) {
	sum := sha256.Sum256(b)
	base64.RawURLEncoding.Encode(d[:], sum[:digestBytes])
	return d
}

// appendSized puts a text's length before it, so that no two lists of texts read alike.
func appendSized(b []byte, text string) []byte {
	b = binary.AppendUvarint(b, uint64(len(text)))
	return append(b, text...)
}

func digestKeys(domain string, entries []Entry) string {
	b := appendSized(nil, domain)
	for _, entry := range entries {
		b = appendSized(b, entry.Key)
	}
	d := digestOf(b)
	return string(d[:])
}

func saltOf(keysDigest string) uint32 { return crc32.ChecksumIEEE([]byte(keysDigest)) }

func checkFlagName(record, keysDigest string) string { return record + ":?" + keysDigest }

// ruleFlagName takes a nil rule for the overrides that match none.
func ruleFlagName(namespace string, in *domain, r *rule) string {
	b := appendSized(nil, in.name)
	if r != nil {
		for _, n := range r.path {
			b = appendSized(b, n.Key)
			b = appendSized(b, n.Value)
		}
	}
	d := digestOf(b)
	return namespace + ":{m:" + string(d[:]) + "}"
}

// namer names the records of one request. One descriptor often has the values of
// the one before it, and then their digest is not worked out again.
type namer struct {
	namespace string
	domain    *domain

	// values are those of the last descriptor, encoded, and valuesDigest is their digest.
	values       []byte
	valuesDigest digest
	// sharedRecord is the name of those values' shared record, or "" until it is needed.
	sharedRecord string
	scratch      []byte
}

func (n *namer) start(namespace string, in *domain) {
	n.namespace = namespace
	n.domain = in
	n.sharedRecord = ""
}

// name returns a descriptor's record, and the digest of its keys. Together they name its counter.
func (n *namer) name(d *Descriptor) (record store.Key, keysDigest string) {
	r := d.countedUnder
	n.setValues(d.Entries, r)
	values := n.valuesDigest[:]

	hasRuleKeys := r != nil && r.hasKeys(d.Entries)
	if hasRuleKeys {
		keysDigest = r.keysDigest
		record.Class = r.class
	} else {
		keysDigest = digestKeys(n.domain.name, d.Entries)
	}
	var suffix string
	if r == nil {
		suffix = ":" + strconv.FormatInt(int64(d.Override.Period()/time.Second), 10)
	}

	switch {
	case d.Status.Quota:
		record.Name = n.namespace + ":{q:" + n.domain.digest + "}:" + keysDigest + ":" + string(values) + suffix
	case !hasRuleKeys || r.ownRecord:
		record.Name = n.namespace + ":{d:" + string(values) + "}:" + keysDigest + suffix
	default:
		if n.sharedRecord == "" {
			n.sharedRecord = n.namespace + ":{d:" + string(values) + "}:" + n.domain.digest
		}
		record.Name = n.sharedRecord
	}
	return record, keysDigest
}

// setValues takes a descriptor's values. Where the rule, which may be nil, has
// share_threshold, its pattern stands for the value.
func (n *namer) setValues(entries []Entry, r *rule) {
	encoded := n.scratch[:0]
	for i, entry := range entries {
		if r != nil && r.path[i].shareThreshold {
			encoded = appendSized(append(encoded, '*'), r.path[i].Key)
			encoded = appendSized(encoded, r.path[i].Value)
		} else {
			encoded = appendSized(append(encoded, '='), entry.Value)
		}
	}
	n.scratch = encoded
	if len(encoded) > 0 && bytes.Equal(encoded, n.values) {
		return
	}
	n.values = append(n.values[:0], encoded...)
	n.valuesDigest = digestOf(encoded)
	n.sharedRecord = ""
}

// hasKeys reports whether entries that match the rule have its keys. They may not,
// because the format looks up a key and its value as one text.
func (r *rule) hasKeys(entries []Entry) bool {
	for i, entry := range entries {
		if entry.Key != r.path[i].Key {
			return false
		}
	}
	return true
}
