package keys

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
)

// maxRaises is how many raises an account may have at once.
const maxRaises = 50

// Raises returns the account's temporary limits, oldest first. Each has its own
// end. Where two have a limit of the same period, the later one counts while it lasts.
func (a *Account) Raises() []Temporary {
	if a.Temporary == (Temporary{}) {
		return nil
	}
	return append(slices.Clone(a.Earlier), a.Temporary)
}

// setRaises leaves out the raises that have no limits, or have ended.
func (a *Account) setRaises(raises []Temporary) {
	a.Earlier = nil
	a.Temporary = Temporary{}
	for _, raise := range raises {
		if raise.Limits+raise.Rules == "" || hasPassed(raise.end()) {
			continue
		}
		a.Earlier = a.Raises()
		a.Temporary = raise
	}
}

// Equal reports whether two records say the same.
func (a *Account) Equal(other *Account) bool { return reflect.DeepEqual(a, other) }

// String describes the raise on one line.
func (t Temporary) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s", t.Limits, t.Rules)) + " until " + string(t.Until)
}

// raiseList is some raises as JSON, so that it can be part of a map's key. It is "" for none.
type raiseList string

func (a *Account) raiseList() raiseList {
	raises := a.Raises()
	if len(raises) == 0 {
		return ""
	}
	text, _ := json.Marshal(raises) // Strings always marshal.
	return raiseList(text)
}

func (list raiseList) raises() (raises []Temporary) {
	_ = json.Unmarshal([]byte(list), &raises) // Only "" fails, and that has none.
	return raises
}

// GivesRaise reports whether the edit has limits or rules with an end.
func (edit AccountEdit) GivesRaise() bool {
	return (edit.Limits != nil || edit.Rules != nil) && edit.Until != nil && *edit.Until != ""
}

// raise returns the edit's limits and rules, with their end if they have one.
func (edit AccountEdit) raise() Temporary {
	raise := Temporary{UnpaidOnly: edit.UnpaidOnly}
	raise.Limits.set(edit.Limits)
	raise.Rules.set(edit.Rules)
	raise.Until.set(edit.Until)
	return raise
}

var errNothingToEnd = errors.New("until ends an account's limits and rules, so give some; a plan does not end by itself")

// applyLimits changes an account's lasting limits and its raises. The edit's Until is normalized.
func (edit AccountEdit) applyLimits(account *Account) error {
	switch {
	case edit.GivesRaise():
		return account.addRaise(edit.raise())
	case edit.Limits != nil || edit.Rules != nil:
		account.setLasting(edit.Limits, edit.Rules)
		return nil
	case edit.Until == nil:
		return nil
	case *edit.Until == "":
		return account.makeRaiseLast()
	case edit.Cap != nil || edit.Allow != nil:
		return errors.New("until ends limits and rules; a cap or an allow does not end by itself")
	}
	return account.endLimitsAt(*edit.Until)
}

func (a *Account) addRaise(raise Temporary) error {
	if raise.Limits+raise.Rules == "" {
		return errNothingToEnd
	}
	// The same limits again, for as long or longer, take the place of their raise.
	raises := slices.DeleteFunc(a.Raises(), func(earlier Temporary) bool {
		isSame := earlier.overrides() == raise.overrides() && earlier.UnpaidOnly == raise.UnpaidOnly
		return isSame && earlier.Until <= raise.Until
	})
	if len(raises) >= maxRaises {
		return fmt.Errorf("the account has %d raises, which is the most; end one first", maxRaises)
	}
	a.setRaises(append(raises, raise))
	return nil
}

// setLasting sets the limits and the rules that are not nil. The latest word counts, so no raise may hide them.
func (a *Account) setLasting(limits, rules *Text) {
	a.Limits.set(limits)
	a.Rules.set(rules)
	raises := a.Raises()
	for i := range raises {
		if limits != nil {
			raises[i].Limits = ""
		}
		if rules != nil {
			raises[i].Rules = ""
		}
	}
	a.setRaises(raises)
}

func (a *Account) makeRaiseLast() error {
	if len(a.Earlier) > 0 {
		return errors.New("the account has several raises; give the limits and rules that are to last, without an until")
	}
	a.Limits = cmp.Or(a.Temporary.Limits, a.Limits)
	a.Rules = cmp.Or(a.Temporary.Rules, a.Rules)
	a.setRaises(nil)
	return nil
}

// endLimitsAt moves the end of every raise. If there is none, the lasting limits become one.
func (a *Account) endLimitsAt(until Text) error {
	raises := a.Raises()
	if len(raises) == 0 && a.Limits+a.Rules == "" {
		return errNothingToEnd
	}
	if len(raises) == 0 {
		raises = []Temporary{{Limits: a.Limits, Rules: a.Rules}}
		a.Limits = ""
		a.Rules = ""
	}
	for i := range raises {
		raises[i].Until = until
	}
	a.setRaises(raises)
	return nil
}

// RaiseEnd picks a raise to end.
type RaiseEnd struct {
	// Raise is nil for the newest.
	Raise *Temporary
	// UnpaidOnly refuses, with a PaidError, to end one that sets a limit which stands for money.
	UnpaidOnly bool
}

// EndRaise ends one of an account's raises. It changes nothing else.
func (m *Manager) EndRaise(ctx context.Context, name string, end RaiseEnd) (Change[Account], error) {
	return m.changeAccount(ctx, name, func(account *Account) ([]books.Account, error) {
		raises := account.Raises()
		if len(raises) == 0 {
			return nil, invalid.Errorf("the account has no raise now")
		}
		i := len(raises) - 1
		if end.Raise != nil {
			i = slices.Index(raises, *end.Raise)
		}
		if i < 0 {
			return nil, invalid.Errorf("that raise has ended or been changed since; look at the account again")
		}
		ended := raises[i]
		account.setRaises(slices.Delete(raises, i, i+1))
		if end.UnpaidOnly && !ended.UnpaidOnly {
			return nil, m.checkUnpaid(ctx, account, ended)
		}
		return nil, nil
	})
}
