package ledger

import (
	"bytes"
	"context"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// A credit record has three sums that never expire: of the positive deposits, of
// the negative ones, and of what was used. The mark of the first is one more
// than its lowBalance. The record's set lists the deposits. lots.go has those that lapse.

// balance is zero for a nil record.
func (r *record) balance(now int64) store.Balance {
	if r == nil {
		return store.Balance{}
	}
	return store.Balance{
		Added:  r.sum(format.IDDeposited) - r.sum(format.IDCorrected),
		Used:   r.sum(format.IDCreditUsed),
		Lapsed: r.lapsed(now),
	}
}

func (r *record) sum(id uint32) int64 {
	e := r.find(id)
	if e == nil {
		return 0
	}
	return e.used
}

func (r *record) addToSum(id uint32, change int64) {
	e := r.entry(id)
	e.used = min(max(e.used+change, 0), format.MaxSum)
	e.expires = format.EndOfTime
	r.changed = true
}

// draw uses credit, or gives it back if change is negative, for a request admitted at some time.
func (r *record) draw(change, at, now int64) {
	// A reserve may have been drawn from a balance that has since been carried into this one.
	drawnElsewhere := -change - r.sum(format.IDCreditUsed)
	if drawnElsewhere > 0 {
		r.addToSum(format.IDDeposited, drawnElsewhere)
	}
	r.addToSum(format.IDCreditUsed, change)
	r.addToSpans(change, at)
	r.closeSpans(now)
}

// countReserve adds a hold to the balance's reserves in flight, or with a sign of -1
// takes it out. That sum spans all rules, and only tells a balance that is held from one that is gone.
func (r *record) countReserve(h *hold, sign int64) {
	if !r.hasDeposits() || h.lapsed || h.funding != store.OwnCredit || h.reserve == 0 {
		return
	}
	e := r.entry(format.IDReserved)
	e.used = min(e.used+sign*h.reserve, format.MaxSum)
	e.expires = max(e.expires, h.due)
	if e.used <= 0 {
		e.clear()
	}
	r.changed = true
}

func (r *record) hasDeposits() bool { return r != nil && r.find(format.IDDeposited) != nil }

// lowBalance is the balance below which a lack of credit is reported as its end.
func (r *record) lowBalance() int64 {
	deposited := r.find(format.IDDeposited)
	switch {
	case deposited == nil:
		return 0
	case deposited.mark == 0:
		// No deposit has set one since format 2.
		return deposited.used/2 + 1
	}
	return deposited.mark - 1
}

func (r *record) setLowBalance(low int64) {
	r.entry(format.IDDeposited).mark = min(low, store.MaxCount) + 1
	r.changed = true
}

// SetRecords is Records with Sets.
type SetRecords interface {
	Records
	Sets
}

// AddCredit implements store.Creditor's AddCredit.
func AddCredit(records SetRecords, now time.Time, key store.Key, deposit store.Deposit) (store.Balance, bool, error) {
	err := deposit.Validate()
	if err != nil {
		return store.Balance{}, false, err
	}
	b := newBook(records, now)
	defer b.release()
	r := b.open(key)
	if r.unreadable {
		return store.Balance{}, false, ErrUnreadable
	}
	prefix := format.DepositMember + deposit.ID
	earlier := ParseDeposits(records.Members(key, prefix+"\x00", prefix+"\x01", 1))
	if len(earlier) > 0 && earlier[0].Amount != deposit.Amount {
		return r.balance(b.now), false, store.ErrDepositDiffers
	}
	if len(earlier) > 0 {
		return r.balance(b.now), false, nil
	}
	deposit.At = now
	err = r.addDeposit(deposit, b.now)
	b.save()
	return r.balance(b.now), err == nil, err
}

func (r *record) addDeposit(deposit store.Deposit, now int64) error {
	id, size := sumFor(deposit)
	if r.sum(id)+size > format.MaxSum {
		return store.ErrTooMuchCredit
	}
	r.closeSpans(now)
	lapses := !deposit.Expires.IsZero()
	if lapses && len(r.lots()) >= store.MaxLots {
		return store.ErrTooManyLots
	}
	r.addToSum(id, size)
	if lapses {
		r.addLot(lot{since: now, expires: max(deposit.Expires.UnixMilli(), now), amount: size})
		r.payDebt(now, r.sum(format.IDReserved))
	}
	if deposit.Amount < 0 {
		r.payDebt(now, 0)
	} else {
		// A balance that has paid for one request, and is too small for another like it, is under half.
		r.setLowBalance(max(r.balance(now).Left(), 0)/2 + 1)
	}
	r.deposit = string(EncodeDeposit(deposit))
	return nil
}

// sumFor says to which sum a deposit adds, and how much.
func sumFor(deposit store.Deposit) (id uint32, size int64) {
	if deposit.Amount < 0 {
		return format.IDCorrected, -deposit.Amount
	}
	return format.IDDeposited, deposit.Amount
}

// EncodeDeposit returns a deposit as a member of its record's set.
func EncodeDeposit(deposit store.Deposit) []byte {
	member := []byte(format.DepositMember + deposit.ID + "\x00")
	member = format.AppendInt(member, deposit.Amount, 8)
	member = format.AppendInt(member, deposit.At.UnixMilli(), 6)
	if deposit.Expires.IsZero() {
		return member
	}
	return format.AppendInt(member, deposit.Expires.UnixMilli(), 6)
}

// Balance implements store.Creditor's Balance.
func Balance(ctx context.Context, lister store.Lister, now time.Time, key store.Key) (store.Balance, error) {
	records, err := lister.Read(ctx, []string{key.Name})
	if err != nil {
		return store.Balance{}, err
	}
	return ReadBalance(records[0], now)
}

// ReadBalance reads a credit record.
func ReadBalance(data []byte, now time.Time) (store.Balance, error) {
	var r record
	err := r.decode(data, 0)
	return r.balance(now.UnixMilli()), err
}

// DepositRange gives the bounds of the members that stand for the deposits whose
// IDs sort after after.
func DepositRange(after string) (from, to string) {
	return format.DepositMember + after + "\x01", format.DueMember
}

// ParseDeposits reads the members of a DepositRange.
func ParseDeposits(members []string) []store.Deposit {
	var deposits []store.Deposit
	for _, member := range members {
		id, rest, _ := bytes.Cut([]byte(member[len(format.DepositMember):]), []byte{0})
		fields := format.Reader{Rest: rest}
		deposit := store.Deposit{ID: string(id), Amount: fields.Int(8), At: time.UnixMilli(fields.Int(6))}
		if len(fields.Rest) > 0 {
			deposit.Expires = time.UnixMilli(fields.Int(6))
		}
		deposits = append(deposits, deposit)
	}
	return deposits
}
