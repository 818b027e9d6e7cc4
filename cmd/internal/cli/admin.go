package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/gate/operator"
)

type adminCommands struct {
	Keys        keysCommands        `cmd:"" help:"Create, list, rotate, revoke, import and export API keys."`
	Accounts    accountsCommands    `cmd:"" help:"List, show, change and suspend accounts."`
	Credit      creditCommands      `cmd:"" help:"Add and show prepaid credit."`
	Usage       usageCommand        `cmd:"" help:"Show what an account or address has used, or export daily usage."`
	Calls       callsCommands       `cmd:"" help:"List the calls behind a bill, or correct one."`
	Books       booksCommands       `cmd:"" help:"Check the store against the books."`
	Reset       resetCommand        `cmd:"" help:"Clear the counters and slots of an account or address."`
	Bans        bansCommands        `cmd:"" help:"List, add and lift bans."`
	Descriptors descriptorsCommands `cmd:"" help:"Show or empty one counter of envoyproxy/ratelimit's descriptors."`
	Tokens      tokensCommands      `cmd:"" help:"Create, list and revoke named admin tokens."`
	Audit       auditCommand        `cmd:"" help:"Show who changed what, newest first."`
	OpenAPI     openAPICommand      `cmd:"" name:"openapi" help:"Print the admin API's OpenAPI description."`
}

type openAPICommand struct{}

func (openAPICommand) Run(c *console) error {
	description, err := admin.OpenAPI()
	if err != nil {
		return err
	}
	_, err = c.out.Write(description)
	return err
}

// adminFlags reach the admin API of a running server.
type adminFlags struct {
	AdminURL   string `name:"admin-url" default:"http://127.0.0.1:8080" placeholder:"URL" help:"The admin port of any replica (default: ${default})."`
	AdminToken string `placeholder:"TOKEN" help:"The server's admin token, or a named one. Prefer the variable, which other users cannot see."`
	AdminCA    string `name:"admin-ca" placeholder:"FILE" help:"The certificate authority of an https admin port, if not the system's."`
	jsonFlag

	client *http.Client
}

func (f *adminFlags) connect() error {
	f.AdminToken = strings.TrimSpace(f.AdminToken)
	if f.AdminToken == "" {
		return usageError{errors.New("set PLANGATE_ADMIN_TOKEN to the token that the server was started with, or to a named one")}
	}
	if !strings.Contains(f.AdminURL, "://") {
		f.AdminURL = "http://" + f.AdminURL
	}
	config := new(tls.Config)
	if f.AdminCA != "" {
		authority, err := os.ReadFile(f.AdminCA)
		if err != nil {
			return err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authority) {
			return fmt.Errorf("%s holds no PEM certificate", f.AdminCA)
		}
	}
	f.client = &http.Client{Transport: &http.Transport{TLSClientConfig: config}, Timeout: 10 * time.Minute}
	return nil
}

// call makes one call of the admin API.
func call[In, Out any](c *console, f *adminFlags, route admin.Route[In, Out], in In) (out Out, err error) {
	if f.client == nil {
		err := f.connect()
		if err != nil {
			return out, err
		}
	}
	request, err := route.NewRequest(c.ctx, f.AdminURL, in)
	if err != nil {
		return out, usageError{errors.New("--admin-url is not a valid URL")}
	}
	request.Header.Set("Authorization", "Bearer "+f.AdminToken)
	request.Header.Set("Content-Type", "application/json")
	response, err := f.client.Do(request)
	if err != nil {
		return out, fmt.Errorf("cannot reach the admin API at %s (is plangate serve running?): %w",
			request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return out, json.NewDecoder(response.Body).Decode(&out)
	}
	var problem admin.Problem
	if json.NewDecoder(response.Body).Decode(&problem) != nil || problem.Detail == "" {
		return out, fmt.Errorf("%s answered %s; is it plangate's admin port, and does it need https://?",
			request.URL.Host, response.Status)
	}
	return out, errors.New(problem.Detail)
}

// paged is a pointer to a query that has an admin.Paging.
type paged[Query any] interface {
	*Query
	StartAt(cursor string)
}

// eachPage visits a whole list.
func eachPage[Query, T any, P paged[Query]](
	c *console, f *adminFlags, route admin.Route[Query, operator.Page[T]], query Query, visit func([]T) error,
) error {
	for cursor := ""; ; {
		P(&query).StartAt(cursor)
		page, err := call(c, f, route, query)
		if err == nil {
			err = visit(page.Items)
		}
		if err != nil || page.Next == "" {
			return err
		}
		cursor = page.Next
	}
}

func getAll[Query, T any, P paged[Query]](c *console, f *adminFlags, route admin.Route[Query, operator.Page[T]], query Query) ([]T, error) {
	all := []T{}
	err := eachPage[Query, T, P](c, f, route, query, func(items []T) error {
		all = append(all, items...)
		return nil
	})
	return all, err
}

// change posts a change that has nothing to show but a sentence.
func change[In any](c *console, f *adminFlags, route admin.Route[In, admin.Done], in In, sentence string) error {
	done, err := call(c, f, route, in)
	if err != nil {
		return err
	}
	if f.JSON {
		return printJSON(c, done)
	}
	c.printf("%s\n", sentence)
	warn(c, done.Warning)
	return nil
}

// warn prints each warning that is not empty.
func warn(c *console, warnings ...string) {
	for _, warning := range warnings {
		if warning != "" {
			fmt.Fprintln(c.err, "warning:", warning)
		}
	}
}

// printTable prints items as JSON, or under a heading whose columns have tabs between.
func printTable[T any](c *console, f *adminFlags, items []T, heading string, cells func(T) []string) error {
	if f.JSON {
		return printJSON(c, items)
	}
	return writeTable(c, items, heading, cells)
}

// printSection prints a table after an empty line, unless it has no items.
func printSection[T any](c *console, items []T, heading string, cells func(T) []string) {
	if len(items) > 0 {
		c.printf("\n")
		_ = writeTable(c, items, heading, cells) // As with printf, nobody is left to tell.
	}
}

func writeTable[T any](c *console, items []T, heading string, cells func(T) []string) error {
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, item := range items {
		fmt.Fprintln(table, strings.Join(cells(item), "\t"))
	}
	return table.Flush()
}
