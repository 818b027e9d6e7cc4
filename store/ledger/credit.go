package ledger

import (
	"context"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// A credit record has three sums that never expire: of the positive deposits, of
// the negative ones, and of what was used. The mark of the first is one more
// than its lowBalance. The record's set lists the deposits.

// balance is zero for a nil record.
func (r *record) balance() store.Balance {
	if r == nil {
		return store.Balance{}
	}
	return store.Balance{
		Added: r.sum(format.IDDeposited) - r.sum(format.IDCorrected),
		Used:  r.sum(format.IDCreditUsed),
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
		return r.balance(), false, store.ErrDepositDiffers
	}
	if len(earlier) > 0 {
		return r.balance(), false, nil
	}
	id, size := sumFor(deposit)
	if r.sum(id)+size > format.MaxSum {
		return r.balance(), false, store.ErrTooMuchCredit
	}
	r.addToSum(id, size)
	if deposit.Amount > 0 {
		// A balance that has paid for one request, and is too small for another like it, is under half.
		r.setLowBalance(max(r.balance().Left(), 0)/2 + 1)
	}
	deposit.At = now
	r.deposit = string(EncodeDeposit(deposit))
	b.save()
	return r.balance(), true, nil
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
	return format.AppendInt(member, deposit.At.UnixMilli(), 6)
}

// Balance implements store.Creditor's Balance.
func Balance(ctx context.Context, lister store.Lister, key store.Key) (store.Balance, error) {
	records, err := lister.Read(ctx, []string{key.Name})
	if err != nil {
		return store.Balance{}, err
	}
	return ReadBalance(records[0])
}

// ReadBalance reads a credit record.
func ReadBalance(data []byte) (store.Balance, error) {
	var r record
	err := r.decode(data, 0)
	return r.balance(), err
}

// DepositRange gives the bounds of the members that stand for the deposits whose
// IDs sort after after.
func DepositRange(after string) (from, to string) {
	return format.DepositMember + after + "\x01", format.DueMember
}

// ParseDeposits reads the members of a DepositRange.
func ParseDeposits(members []string) []store.Deposit {
	const afterID = 1 + 8 + 6
	var deposits []store.Deposit
	for _, member := range members {
		fields := format.Reader{Rest: []byte(member[len(format.DepositMember):])}
		id := fields.Bytes(max(len(fields.Rest)-afterID, 0))
		fields.Bytes(1)
		deposits = append(deposits, store.Deposit{ID: string(id), Amount: fields.Int(8), At: time.UnixMilli(fields.Int(6))})
	}
	return deposits
}
