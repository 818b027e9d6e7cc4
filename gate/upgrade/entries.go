package upgrade

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/keys"
)

// An entry is a text under a name. Besides these and the IDs of keys there is "$RECORD",
// which only repeats what a balance has.
const (
	tokensEntry = "tokens"
	// accountEntry is followed by the account's name.
	accountEntry = "@"
	// orderEntry is too. It has the IDs of the account's 50 newest keys, newest first.
	orderEntry = "~"
)

// AddEntry takes a managed key, an account, or the admin tokens.
func (im *Importer) AddEntry(name, text string) (err error) {
	if im.entries[name] {
		return nil
	}
	im.entries[name] = true
	account, isAccount := strings.CutPrefix(name, accountEntry)
	switch {
	case name == tokensEntry:
		err = im.addTokens(text)
	case isAccount:
		err = im.addAccount(account, text)
	case strings.HasPrefix(name, orderEntry) && strings.Contains(text, " "):
		im.part.KeyOrders = append(im.part.KeyOrders, strings.Fields(text))
	case keys.IsID(name):
		err = im.addKey(name, text)
	}
	if err != nil {
		return fmt.Errorf("the entry %.100q: %w", name, err)
	}
	return nil
}

func (im *Importer) addTokens(text string) error {
	var tokens []books.Token
	err := json.Unmarshal([]byte(text), &tokens)
	if err == nil {
		im.part.Tokens = tokens
	}
	return err
}

func (im *Importer) addAccount(name, text string) error {
	account := keys.Account{Name: name}
	err := json.Unmarshal([]byte(text), &account)
	if err == nil {
		im.part.Accounts = append(im.part.Accounts, account.Row())
	}
	return err
}

func (im *Importer) addKey(id, text string) error {
	var key keys.Record
	err := json.Unmarshal([]byte(text), &key)
	if err != nil {
		return err
	}
	if key.ID != id {
		return errors.New("it has another id")
	}
	im.part.Keys = append(im.part.Keys, key.Row())
	return nil
}

// auditLine is a books.AuditEntry as format 2 wrote it.
type auditLine struct {
	ID      string          `json:"id"`
	At      time.Time       `json:"at"`
	Who     string          `json:"who"`
	From    string          `json:"from"`
	Action  string          `json:"action"`
	Account string          `json:"account"`
	Address string          `json:"address"`
	KeyID   string          `json:"key_id"`
	Old     json.RawMessage `json:"old"`
	New     json.RawMessage `json:"new"`
}

// AddAuditLine takes the text of a line of the audit trail.
func (im *Importer) AddAuditLine(text string) error {
	var line auditLine
	err := json.Unmarshal([]byte(text), &line)
	if err != nil {
		return fmt.Errorf("a line of the audit trail: %w", err)
	}
	im.part.Audit = append(im.part.Audit, books.AuditEntry(line))
	return nil
}
