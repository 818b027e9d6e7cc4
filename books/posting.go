package books

import (
	"maps"
	"slices"

	"github.com/plangate/plangate/store"
)

// usageLock is held by every change to usage, counts and balances. Its number is the latest record's.
const usageLock = "usage"

// posting gathers what some lines change in the counts, the balances and the days. It
// writes nothing before save, and then one row for each of those.
type posting struct {
	// earlier has the periods of each record with a Beyond or a window to find, with what this posting has added.
	earlier  map[string][]*period
	added    map[periodKey]*period
	balances balances
	days     map[usageKey]*usageRow
}

// startPosting reads what it takes to bill some lines.
func startPosting(s session, lines []Line) (*posting, error) {
	records, accounts := map[string]bool{}, map[string]bool{}
	for i := range lines {
		if lines[i].GoesBeyond() {
			accounts[lines[i].Account] = true
		}
		if lines[i].GoesBeyond() || slices.ContainsFunc(lines[i].Counters, func(c Counter) bool { return c.Ends == 0 }) {
			records[lines[i].Record] = true
		}
	}
	p := &posting{earlier: map[string][]*period{}, added: map[periodKey]*period{}, days: map[usageKey]*usageRow{}}
	periods, err := listAmong(s, periodColumns, selectPeriods+` AND record IN (%s)`, slices.Collect(maps.Keys(records)))
	if err != nil {
		return nil, err
	}
	for i := range periods {
		p.earlier[periods[i].record] = append(p.earlier[periods[i].record], &periods[i])
	}
	p.balances, err = readBalances(s, slices.Collect(maps.Keys(accounts)))
	return p, err
}

// split finds the part of a line that is beyond what its limit includes, and how that is paid.
// Credit pays for all of it where the limit says so, even into debt, and for overage while it lasts.
func (p *posting) split(line Line, at int64) Charge {
	charge := Charge{Line: line}
	counter := line.beyond()
	if counter == nil {
		return charge
	}
	limit := &counter.Limit
	allowance := limit.Count
	for _, earlier := range p.earlier[line.Record] {
		if !earlier.countsAt(limit, at) {
			continue
		}
		allowance -= earlier.used - earlier.credit
		// As in the store, what an earlier plan billed as overage uses up the count of a limit that draws on credit.
		if limit.Beyond == store.BeyondOverage {
			allowance += earlier.overage
		}
	}
	excess := max(line.Amount-max(allowance, 0), 0)

	paysItself := line.Funding == store.OwnCredit
	switch {
	case limit.Beyond == store.BeyondCredit && paysItself:
		charge.Credit = excess
	case limit.Beyond == store.BeyondOverage && paysItself:
		balance := p.balanceOf(&line).at(at)
		charge.Credit = min(excess, max(balance.Left(), 0))
		charge.Overage = excess - charge.Credit
	case limit.Beyond == store.BeyondOverage:
		charge.Overage = excess
	}
	return charge
}

func (p *posting) balanceOf(line *Line) *openBalance {
	return p.balances.get(BalanceID{Account: line.Account, Meter: line.Balance()})
}

// add books a charge of a request that was admitted at some time. The entry dates it in the daily usage.
func (p *posting) add(charge *Charge, at int64, entry *Entry) {
	if charge.Amount == 0 {
		return
	}
	for i := range charge.Counters {
		p.addToCounter(charge, charge.Counters[i], at)
	}
	if charge.Credit != 0 {
		p.balanceOf(&charge.Line).draw(charge.Credit, at)
	}
	if !charge.OnlyCounts && entry.HistoryDays > 0 {
		p.addToDay(charge, entry)
	}
}

func (p *posting) addToCounter(charge *Charge, counter Counter, at int64) {
	limit := &counter.Limit
	if limit.Beyond == store.BeyondCredit && charge.Funding == store.PaidElsewhere {
		return
	}
	if counter.Ends == 0 {
		counter.Ends = p.endOfWindow(charge.Record, limit, at)
	}
	key := periodKey{record: charge.Record, limitID: int64(limit.ID()), ends: counter.Ends}
	sum := p.added[key]
	if sum == nil {
		sum = &period{periodKey: key, terms: jsonText(limit), began: counter.began(at), keepUntil: counter.keepUntil()}
		p.added[key] = sum
		p.earlier[key.record] = append(p.earlier[key.record], sum)
	}
	sum.began = min(sum.began, counter.began(at))
	sum.changed = max(sum.changed, at)
	sum.used += charge.Amount
	if limit.Beyond != store.BeyondRefuse {
		sum.credit += charge.Credit
		sum.overage += charge.Overage
	}
}

// endOfWindow is the end of the fixed window that is open at some time, or that starts then.
func (p *posting) endOfWindow(record string, limit *store.Limit, at int64) int64 {
	for _, earlier := range p.earlier[record] {
		if earlier.countsAt(limit, at) {
			return earlier.ends
		}
	}
	return at + limit.Period.Milliseconds()
}

func (p *posting) addToDay(charge *Charge, entry *Entry) {
	key := usageKey{
		account: charge.Account, day: entry.Day(), meter: charge.Meter, model: charge.Model,
		keyID: entry.KeyID, user: entry.User, plan: charge.Plan,
	}
	row := p.days[key]
	if row == nil {
		row = &usageRow{usageKey: key, keepUntil: keepUntil(entry.At, entry.HistoryDays)}
		p.days[key] = row
	}
	row.amount += charge.Amount
	row.overage += charge.Overage
	row.credit += charge.Credit
}

func (p *posting) save(s session) error {
	err := addPeriods(s, p.added)
	if err != nil {
		return err
	}
	err = p.balances.save(s)
	if err != nil {
		return err
	}
	return addUsage(s, slices.Collect(maps.Values(p.days)))
}
