package descriptorservice

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/ratelimit"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

// The values of --descriptors-ready.
const (
	readyOnceLoaded    = "loaded"
	readyWhileNonempty = "nonempty"
)

// FileFlags is the flags that say how envoyproxy/ratelimit's files are read.
type FileFlags struct {
	Domain                    string `default:"plangate" help:"The rate limit domain for which the policy answers."`
	Descriptors               string `placeholder:"DIR" group:"Descriptor files" help:"A folder of envoyproxy/ratelimit files, used beside the policy, or alone if no policy is named and plangate.yaml is absent."`
	DescriptorsAllowEmpty     bool   `group:"Descriptor files" help:"Take a folder without files for a config that limits nothing, and not for a mistake."`
	DescriptorsMerge          bool   `group:"Descriptor files" help:"Let several files have one domain."`
	DescriptorsWeekStart      string `placeholder:"DAY" group:"Descriptor files" help:"The day on which a week starts, in UTC (default: thursday)."`
	DescriptorsCalendarMonths bool   `group:"Descriptor files" help:"Start a month on the 1st, in UTC, and not every 30 days."`
	DescriptorsYearStart      string `placeholder:"MONTH" group:"Descriptor files" help:"Start a year on the 1st of this month, in UTC, and not every 365 days."`
}

// Flags is the flags for taking the place of envoyproxy/ratelimit.
type Flags struct {
	FileFlags
	DescriptorsReady              string   `default:"loaded" enum:"loaded,always,nonempty" placeholder:"WHEN" group:"Descriptor files" help:"When to pass health checks: once a config has loaded, always, or while the config has a domain (default: ${default})."`
	DescriptorsNamespace          string   `placeholder:"NAME" group:"Descriptor files" help:"Starts the names of their records in the store (default: the policy's namespace)."`
	DescriptorsShadow             bool     `group:"Descriptor files" help:"Count and report, but answer OK to every request."`
	DescriptorsQuota              bool     `group:"Descriptor files" help:"Put every descriptor in quota_mode."`
	DescriptorsOverdraft          bool     `group:"Descriptor files" help:"Charge a descriptor's own hits_addend even when the call is refused. Needed where Envoy charges more than 1 before a request, and reports usage after it."`
	DescriptorsSpareOthers        bool     `group:"Descriptor files" help:"With --descriptors-overdraft, charge a refused call only to the descriptors that had no room."`
	DescriptorsMetadata           bool     `group:"Descriptor files" help:"Return dynamic metadata: the request, the metadata of the descriptors that passed, and the backends that have quota."`
	DescriptorsHeaders            bool     `group:"Descriptor files" help:"Add response headers with the limit, what remains and the reset."`
	DescriptorsHeaderNames        []string `default:"RateLimit-Limit,RateLimit-Remaining,RateLimit-Reset" placeholder:"NAME" group:"Descriptor files" help:"Those three headers (default: ${default})."`
	DescriptorsRequestHeaders     bool     `group:"Descriptor files" help:"Tell the API the same, in request headers."`
	DescriptorsRequestHeaderNames []string `default:"RateLimit-Limit,RateLimit-Remaining,RateLimit-Reset" placeholder:"NAME" group:"Descriptor files" help:"Those three headers (default: ${default})."`
	DescriptorsUnitHeaders        bool     `group:"Descriptor files" help:"Add response headers for each unit, such as RateLimit-Limit-Minutes and RateLimit-Remaining-Minutes."`
	DescriptorsNearRatio          float32  `default:"0.8" placeholder:"RATIO" group:"Descriptor files" help:"The share of a limit past which hits count as near_limit (default: ${default})."`

	DebugAddress   string `placeholder:"IP:PORT" group:"Descriptor files" help:"Serve /rlconfig, the limits in force, on a port of its own. It asks for no token."`
	MetricsAddress string `placeholder:"IP:PORT" group:"Descriptor files" help:"Also serve the metrics on a port of their own."`
	MetricsPath    string `default:"/metrics" placeholder:"PATH" group:"Descriptor files" help:"Their path on that port (default: ${default})."`

	XDSFlags
	StatsdFlags
}

// HasDescriptors reports whether the engine for descriptors is to run.
func (c *Flags) HasDescriptors() bool { return c.Descriptors != "" || c.XDS != "" }

// StandInFor reports whether descriptor files make up for a policy that does not
// exist. They do not for one that the user named.
func (f FileFlags) StandInFor(policy string) bool {
	return f.Descriptors != "" && policy == defaultPolicyPath
}

// StandInFor is as for files, and also holds for descriptors over xDS.
func (c *Flags) StandInFor(policy string) bool {
	return c.HasDescriptors() && policy == defaultPolicyPath
}

const defaultPolicyPath = "plangate.yaml"

// LoadDescriptors reads the files, which must leave a policy its domain.
func (f FileFlags) LoadDescriptors(besidePolicy bool) (*descriptors.Config, error) {
	options, err := f.readOptions()
	if err != nil {
		return nil, err
	}
	config, err := descriptors.Load(f.Descriptors, options)
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return nil, errors.New("--descriptors: name the folder that the files are in, not a file")
	case err != nil:
		return nil, fmt.Errorf("--descriptors: %w", err)
	case config.IsEmpty() && !f.DescriptorsAllowEmpty:
		return nil, fmt.Errorf("--descriptors: there are no descriptor files in %s", f.Descriptors)
	}
	return config, f.checkDomains(config, besidePolicy)
}

func (f FileFlags) checkDomains(config *descriptors.Config, besidePolicy bool) error {
	if besidePolicy && config.Has(f.Domain) {
		return fmt.Errorf("the descriptors have the domain %q, for which the policy answers; give the policy another with --domain", f.Domain)
	}
	return nil
}

func (f FileFlags) readOptions() (descriptors.ReadOptions, error) {
	options := descriptors.ReadOptions{Merge: f.DescriptorsMerge}
	options.Calendar.RealMonths = f.DescriptorsCalendarMonths
	if f.DescriptorsWeekStart != "" {
		day := slices.Index(descriptors.DayNames, strings.ToLower(f.DescriptorsWeekStart))
		if day < 0 {
			return options, errors.New("--descriptors-week-start: expected a day, such as monday")
		}
		options.Calendar.WeekStart = new(time.Weekday(day))
	}
	if f.DescriptorsYearStart != "" {
		month := slices.Index(descriptors.MonthNames, strings.ToLower(f.DescriptorsYearStart))
		if month < 0 {
			return options, errors.New("--descriptors-year-start: expected a month, such as january")
		}
		options.Calendar.YearStart = time.January + time.Month(month)
	}
	return options, nil
}

func (c *Flags) check() error {
	const threeHeaders = ": expected three header names with commas between: the limit, what remains and the reset"
	isRatio := c.DescriptorsNearRatio >= 0 && c.DescriptorsNearRatio <= 1
	switch {
	case !c.HasDescriptors() && c.DebugAddress+c.MetricsAddress+c.Statsd != "":
		return errors.New("--debug-address, --metrics-address and --statsd need --descriptors or --xds")
	case c.Descriptors != "" && c.XDS != "":
		return errors.New("descriptors come from --descriptors or from --xds, not from both")
	case c.DescriptorsNamespace != "" && !descriptors.IsNamespace(c.DescriptorsNamespace):
		return errors.New("--descriptors-namespace: expected up to 64 letters, digits, and - _ . + or colons")
	case c.DescriptorsSpareOthers && !c.DescriptorsOverdraft:
		return errors.New("--descriptors-spare-others needs --descriptors-overdraft")
	case !areThreeHeaders(c.DescriptorsHeaderNames):
		return errors.New("--descriptors-header-names" + threeHeaders)
	case !areThreeHeaders(c.DescriptorsRequestHeaderNames):
		return errors.New("--descriptors-request-header-names" + threeHeaders)
	case !isRatio:
		return errors.New("--descriptors-near-ratio: expected a number from 0 to 1")
	case !strings.HasPrefix(c.MetricsPath, "/"):
		return errors.New("--metrics-path: expected a path that starts with /")
	}
	return nil
}

func areThreeHeaders(names []string) bool {
	isInvalid := func(name string) bool { return !httpguts.ValidHeaderFieldName(name) }
	return len(names) == 3 && !slices.ContainsFunc(names, isInvalid)
}

// NamespaceBeside starts the names of the descriptors' records. policy may be nil.
func (c *Flags) NamespaceBeside(policy *plans.Policy) string {
	if policy != nil {
		return cmp.Or(c.DescriptorsNamespace, policy.Namespace)
	}
	return cmp.Or(c.DescriptorsNamespace, "plangate")
}

func (c *Flags) filesOptions() ratelimit.FilesOptions {
	options := ratelimit.FilesOptions{Metadata: c.DescriptorsMetadata, UnitHeaders: c.DescriptorsUnitHeaders}
	if c.DescriptorsHeaders {
		options.ResponseHeaders = c.DescriptorsHeaderNames
	}
	if c.DescriptorsRequestHeaders {
		options.RequestHeaders = c.DescriptorsRequestHeaderNames
	}
	return options
}
