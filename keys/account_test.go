package keys

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans/parsed"
)

func text(value string) *Text { return new(Text(value)) }

func (r replica) set(account string, edit AccountEdit) *Account {
	r.fleet.t.Helper()
	changed, err := r.Manager().SetAccount(r.fleet.t.Context(), account, edit)
	noError(r.fleet.t, err)
	return changed.New
}

// describe gives a plan as its name and its monthly count.
func describe(plan *parsed.Plan) string {
	for _, limit := range plan.Terms.Limits {
		if limit.Period > time.Hour {
			return fmt.Sprint(plan.Name, ":", limit.Count)
		}
	}
	return plan.Name
}

func (r replica) grant(key string) string {
	grant := must(r.Find(requestContext, key, nil))
	parts := []string{describe(grant.Plan)}
	for _, parent := range grant.Parents {
		parts = append(parts, parent.Account+"="+describe(parent.Plan))
	}
	return strings.TrimSpace(strings.Join(append(parts, grant.Suspended), " "))
}

func (r replica) expectGrant(want string, keys ...string) {
	r.fleet.t.Helper()
	for _, key := range keys {
		if got := r.grant(key); got != want {
			r.fleet.t.Errorf("the grant is %q, want %q", got, want)
		}
	}
}

func TestARecordAppliesToKeysOfEverySource(t *testing.T) {
	onBoth(t, "keys: {static: [{key: static, plan: pro, account: acme}, {key: own, plan: pro, account: acme, limits: 20/month}]}", func(t *testing.T, f *fleet) {
		withBilling(f)
		operator := f.start()
		managed, _ := operator.create("pro", "acme")
		all := []string{"static", managed, "looked-up"}
		r := f.start()
		r.expectGrant("pro:900", all...)

		operator.set("acme", AccountEdit{Plan: text("FREE"), Limits: text("50/month"), Renews: text("2027-01-31")})
		r.catchUp()
		r.expectGrant("free:50", all...)
		r.expectGrant("free:20", "own")
		if got := describe(must(r.SignIn(t.Context(), "acme", "pro")).Plan); got != "free:50" {
			t.Errorf("a token has %s", got)
		}
		for _, limit := range must(r.Find(t.Context(), "own", nil)).Plan.Terms.Limits {
			if limit.Count == 20 && limit.Renews.Day != 31 {
				t.Errorf("the key's own month renews on %v", limit.Renews)
			}
		}

		f.reads.Store(0)
		if allocations := testing.AllocsPerRun(100, func() { must(r.Find(requestContext, "static", nil)) }); allocations > 0 || f.reads.Load() > 0 {
			t.Errorf("a key with a record costs %v allocations and %d reads", allocations, f.reads.Load())
		}

		until := time.Now().Add(2 * time.Second)
		account := r.set("acme", AccountEdit{Limits: text("5000/month"), Until: new(timeText(until))})
		if got := r.grant(managed); got != "free:5000" && !hasPassed(account.Temporary.end()) {
			t.Errorf("during the raise the grant is %q", got)
		}
		var warnings []string
		for _, key := range must(r.Manager().KeysOf(t.Context(), account)) {
			if key.Warning != "" {
				warnings = append(warnings, key.ID+" "+key.Warning)
			}
		}
		if len(warnings) != 1 || !strings.HasPrefix(warnings[0], idOf("own")) || !strings.HasSuffix(warnings[0], "is 20, not 5000") {
			t.Errorf("warnings: %q", warnings)
		}
		testenv.Eventually(t, "the raise ends", func() bool { return r.grant(managed) == "free:50" })

		must(operator.Manager().Suspend(t.Context(), "acme", "unpaid"))
		// A replica that has not yet read the accounts asks the books.
		starting := f.launch()
		starting.expectGrant("free:50 unpaid", "static")
		must(operator.Manager().Resume(t.Context(), "acme"))
		operator.expectGrant("free:50", all...)
	})
}

func TestEditsOfTemporaryLimits(t *testing.T) {
	standing := Account{Limits: "1/s"}
	raised := Account{Limits: "1/s", Temporary: Temporary{Limits: "2/s", Until: "then"}}
	twice := Account{Limits: "1/s", Earlier: []Temporary{raised.Temporary}, Temporary: Temporary{Limits: "9/h", Until: "later"}}
	for name, c := range map[string]struct {
		from Account
		edit AccountEdit
		want Account
	}{
		"a raise keeps the earlier limits": {standing, AccountEdit{Limits: text("2/s"), Until: text("then")}, raised},
		"until alone ends the limits":      {standing, AccountEdit{Until: text("then")}, Account{Temporary: Temporary{Limits: "1/s", Until: "then"}}},
		"until alone moves a raise's end":  {raised, AccountEdit{Until: text("later")}, Account{Limits: "1/s", Temporary: Temporary{Limits: "2/s", Until: "later"}}},
		"no until makes a raise last":      {raised, AccountEdit{Until: text("")}, Account{Limits: "2/s"}},
		"new limits replace a raise":       {raised, AccountEdit{Limits: text("3/s")}, Account{Limits: "3/s"}},
		"a second raise keeps the first":   {raised, AccountEdit{Limits: text("9/h"), Until: text("later")}, twice},
		"the same raise again counts once": {twice, AccountEdit{Limits: text("9/h"), Until: text("later")}, twice},
		"new limits replace every raise":   {twice, AccountEdit{Limits: text("3/s")}, Account{Limits: "3/s"}},
		"no limits clears both":            {raised, AccountEdit{Limits: text("")}, Account{}},
	} {
		err := c.edit.applyTo(&c.from)
		if err != nil || !c.from.Equal(&c.want) {
			t.Errorf("%s: %+v, want %+v: %v", name, c.from, c.want, err)
		}
	}
}

func TestARaiseMayEndAfterALength(t *testing.T) {
	end := Temporary{Until: *must(futureTime(text("7d")))}.end()
	if days := time.Until(end).Round(time.Hour).Hours() / 24; days != 7 {
		t.Errorf("it ends in %v days", days)
	}
}

func TestParents(t *testing.T) {
	onBoth(t, "keys: {static: {key: k, plan: pro, account: team}}", func(t *testing.T, f *fleet) {
		r := f.start()
		refuse := func(account string, edit AccountEdit, want string) {
			t.Helper()
			_, err := r.Manager().SetAccount(t.Context(), account, edit)
			if !errors.As(err, new(InvalidError)) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		refuse("team", AccountEdit{Parent: text("typo")}, "no plan is known")
		refuse("team", AccountEdit{Parent: text("team")}, "circle")
		refuse("team", AccountEdit{Plan: text("gold")}, "unknown plan")
		refuse("team", AccountEdit{Rules: text("{gone: 1/s}")}, "no rule")
		refuse("team", AccountEdit{Plan: text("free"), Until: text("2099-01-01")}, "give some")
		refuse("team", AccountEdit{Limits: text("1/s"), Until: text("2020-01-01")}, "in the past")

		r.create("free", "a")
		r.set("b", AccountEdit{Limits: text("30/month")})
		r.set("team", AccountEdit{Parent: text("a")})
		r.set("a", AccountEdit{Parent: text("b")})
		r.expectGrant("pro:900 a=free:9 b=:30", "k")
		refuse("b", AccountEdit{Parent: text("team")}, "b → team → a → b")

		r.set("e", AccountEdit{Plan: text("pro")})
		r.set("d", AccountEdit{Plan: text("pro")})
		r.set("c", AccountEdit{Plan: text("pro"), Parent: text("d")})
		r.set("b", AccountEdit{Parent: text("c")})
		refuse("d", AccountEdit{Parent: text("e")}, "at most 4 levels")
		must(r.Manager().Suspend(t.Context(), "d", "unpaid"))
		f.start().expectGrant("pro:900 a=free:9 b=:30 c=pro:900 d=pro:900 unpaid", "k")
	})
}

func TestTwoOperatorsCannotCloseACircleTogether(t *testing.T) {
	onBoth(t, "", func(t *testing.T, f *fleet) {
		replicas := []replica{f.start(), f.start()}
		for round := range 20 {
			names := []string{fmt.Sprint("a", round), fmt.Sprint("b", round)}
			for _, name := range names {
				replicas[0].set(name, AccountEdit{Plan: text("pro")})
			}
			var errs [2]error
			var operators sync.WaitGroup
			for i, r := range replicas {
				operators.Go(func() {
					_, errs[i] = r.Manager().SetAccount(t.Context(), names[i], AccountEdit{Parent: text(names[1-i])})
				})
			}
			operators.Wait()
			if (errs[0] == nil) == (errs[1] == nil) {
				t.Fatalf("round %d: %v; want one refusal", round, errs)
			}
		}
	})
}
