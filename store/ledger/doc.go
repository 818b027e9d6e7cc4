// Package ledger is the arithmetic and the record format of a store, with no
// I/O and no clock. A store that can lock some keys and keep bytes under them
// needs nothing else. The Redis store runs a twin of this package in Lua, and a
// test holds the two to the same bytes.
//
// After an error from any function here, nothing was written.
//
// # Records
//
// A record is the byte 0x01, and then entries. One that is damaged or has another
// version is left alone. Numbers are little-endian, and signed only if they have 8
// bytes. Times are Unix milliseconds. A pair is a time (6 bytes) and an amount (7).
//
//	Field    Bytes  Meaning
//	id       4      what the entry is
//	expires  6      from then on it counts for nothing
//	used     7      by kind
//	mark     6      by kind
//	length   2      of the tail
//	tail            by kind
//
// # Counters
//
// A counter's id is its limit's [store.Limit.ID].
//
//	Window           used                         mark                       tail
//	sliding          the sum of all slots         the newest slot's amount   older slots, oldest first
//	fixed, calendar  the amount                   the first charge's time    none
//	bucket           tokens lacking × the period  when that was right        up to 60 pairs: low points, for refunds
//
// A sliding slot covers at most 1/60 of the period. The newest ends at expires. An older
// one is its expiry in ticks modulo 65,536 (2 bytes), and its amount (2). An amount from
// 65,535 on is 0xFFFF and then 6 bytes. A tick is the period ÷ 60,000, rounded up to a millisecond.
//
// # Other entries
//
//   - 0: holds that formats 1 and 2 listed, each as a ticket (8), a time (6) and a reserve
//     (6). It comes last, with a length of 0, and runs to the record's end.
//   - 1: offences, as a sliding counter over the ban's Within.
//   - 2: a ban. used is which of the lengths it took, and mark its end. It expires a day later.
//   - 3: a backoff. expires is the wait's end, used its length, and mark when it may next double.
//   - 4: an operator's ban. expires is its end, and mark its start.
//   - 5, 6, 7: a balance. used is what was added, what was taken off that, and what requests
//     drew. In 5, mark less 1 is the balance below which the end of the credit is reported;
//     0 stands for half of what was added.
//   - 9: a balance's reserves in flight under all rules, in used.
//   - 0x10000000: the totals of the holds. used is the reserves within their lease, and mark a
//     time before which no hold is due. The tail is the number of holds (4) and of slots (4),
//     when the totals began (6, twice), and the latest reserve's time (6).
//   - 0x10000001, 0x10000002: overage, and credit drawn. Each recent period has a pair: its
//     end, and what went beyond the count. With overage, the second has in used the overage
//     from before a deposit, which refunds to requests after mark leave alone.
//   - 0x10000003: shares that were reported. Each has a pair: when it may be reported again,
//     and the percentage × 2³² + the limit's id.
//   - 0x10000004: a ban's cause. expires is the ban's end, mark its start, and used the
//     offences that it took. The tail is the limit's name; zeros after it mean nothing.
//   - 0x20000000: a label, in the tail.
//   - 0x20000001: a model's row in a day of format 2. Only the upgrade to the books reads it.
//   - 0x20000002: a member of the set, in the tail, for a store that has no [Sets].
//
// # Sets
//
// A record may have a set of byte strings, which goes when the record does. A hold has two members:
//
//   - "t", its ticket (8) and flags (1), and then its time, its reserve, when it is due, and
//     when its totals began (6 each). Format 2 may go on with a day, which is ignored.
//   - "d", when it is due (6, big-endian), and its ticket (8).
//
// Flag 1 says that the reserve is refunded if the lease lapses, and 2 that it has lapsed.
// To those is added 4 times the charge's [store.Funding].
//
// Members that start with "c" are the deposits of format 2. Only the upgrade to the books reads them.
package ledger
