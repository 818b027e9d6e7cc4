package keys

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// pagesOf lists the names of the keys that fit a query, two at a time.
func pagesOf(t *testing.T, m *Manager, query KeyQuery) string {
	query.Limit = 2
	var names []string
	for {
		records, next, err := m.Search(t.Context(), query)
		noError(t, err)
		for _, record := range records {
			names = append(names, string(record.Name))
		}
		query.After = next
		if next == "" {
			break
		}
	}
	if total := *must(m.Count(t.Context(), query)); total != len(names) {
		t.Errorf("%+v counts %d keys, and lists %d", query, total, len(names))
	}
	return strings.Join(names, " ")
}

func TestBothDatabasesFindAndOrderAlike(t *testing.T) {
	onBoth(t, "keys: {static: [{key: s, plan: pro, account: Static}, {key: z, plan: pro, account: zeta}]}", func(t *testing.T, f *fleet) {
		m := f.start().Manager()
		records := legacyKeys("0", "1", "2", "3", "4", "5")
		for i, account := range []Text{"zeta", "ÉCOLE", "a_b", "100%", `Ab\c`, "zeta"} {
			records[i].Account = account
			records[i].Name = Text(fmt.Sprint("K", i))
		}
		records[1].Plan = "pro"
		records[2].Expires = "1970-01-01"
		records[3].Revoked = "2026-01-01"
		must(m.Import(t.Context(), records, false))
		if again := must(m.Import(t.Context(), records, false)); again.Unchanged != len(records) {
			t.Errorf("the same import again gives %+v", again)
		}

		for query, want := range map[KeyQuery]string{
			{}:                                       "K3 K2 K4 K0 K5 K1",
			{NewestFirst: true}:                      "K5 K4 K3 K2 K1 K0",
			{Account: "zeta"}:                        "K0 K5",
			{Account: "Zeta"}:                        "",
			{Search: " écol "}:                       "K1",
			{Search: "k4"}:                           "K4",
			{Search: "_"}:                            "K2",
			{Search: "%"}:                            "K3",
			{Search: `\`}:                            "K4",
			{Search: "' OR ''='"}:                    "",
			{Search: strings.ToUpper(idOf("5")[:9])}: "K5",
			{Plan: "PRO"}:                            "K1",
			{Status: "expired"}:                      "K2",
			{Status: "revoked"}:                      "K3",
			{Status: "active", Plan: "free"}:         "K4 K0 K5",
		} {
			if got := pagesOf(t, m, query); got != want {
				t.Errorf("%+v finds %q, want %q", query, got, want)
			}
		}

		got := fmt.Sprint(must(m.Accounts(t.Context(), "", "a_b", 4)), must(m.Accounts(t.Context(), "É", "", 4)),
			must(m.Unlisted(t.Context(), []string{"Static", "a_b", "other"})))
		if got != `[Ab\c Static zeta ÉCOLE] [ÉCOLE] [other]` {
			t.Error(got)
		}
		for _, search := range []string{"a\x00", "\xff"} {
			_, _, ofKeys := m.Search(t.Context(), KeyQuery{Search: search, Limit: 1})
			_, ofAccounts := m.Accounts(t.Context(), search, "", 1)
			if !errors.As(ofKeys, new(InvalidError)) || !errors.As(ofAccounts, new(InvalidError)) {
				t.Errorf("searching for %q gives %v and %v", search, ofKeys, ofAccounts)
			}
		}
	})
}
