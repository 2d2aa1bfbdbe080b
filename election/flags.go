package election

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
)

// FlagSet is satisfied by *flag.FlagSet and *pflag.FlagSet.
type FlagSet interface {
	Func(name, usage string, set func(string) error)
}

// source is the flag or variable that a timing came from.
type source struct {
	name string
	err  error
}

var timingFlags = [4]struct{ field, flag, usage string }{
	{"LeaseDuration", "leader-election-lease-duration", "the `duration` that a standby waits for a silent leader"},
	{"RenewDeadline", "leader-election-renew-deadline", "the `duration` for which a leader tries to renew before it stops"},
	{"RetryPeriod", "leader-election-retry-period", "the `duration` between renewals"},
	{"MaxLeaseDuration", "leader-election-max-lease-duration", "the longest `duration` that the lease stretches to while the store is slow"},
}

// BindFlags lets operators set the timings, with these flags or the variables
// behind them:
//
//	--leader-election-lease-duration       LEADER_ELECTION_LEASE_DURATION
//	--leader-election-renew-deadline       LEADER_ELECTION_RENEW_DEADLINE
//	--leader-election-retry-period         LEADER_ELECTION_RETRY_PERIOD
//	--leader-election-max-lease-duration   LEADER_ELECTION_MAX_LEASE_DURATION
//
// A flag beats its variable, which beats the value that c has now. An empty one
// changes nothing. A bad flag fails the parsing; a bad variable that no flag
// overrides fails New.
func (c *Config) BindFlags(flags FlagSet) {
	fields := [4]*time.Duration{&c.LeaseDuration, &c.RenewDeadline, &c.RetryPeriod, &c.MaxLeaseDuration}
	defaults, _ := c.timings().Resolve() // New reports what is wrong with them.
	shown := [4]time.Duration{defaults.LeaseDuration, defaults.RenewDeadline, defaults.RetryPeriod, defaults.MaxLeaseDuration}

	for i, about := range timingFlags {
		set := func(from, text string) error {
			if strings.TrimSpace(text) == "" {
				return nil
			}
			d, err := timing.ParseDuration(text)
			if err == nil && d == 0 {
				err = fmt.Errorf("%q must be more than zero; leave it empty for the default", text)
			}
			*fields[i], c.sources[i] = d, source{from, err}
			return err
		}
		variable := strings.ToUpper(strings.ReplaceAll(about.flag, "-", "_"))
		_ = set(variable, os.Getenv(variable)) // Kept in c.sources, as a flag may yet override it.

		usage := fmt.Sprintf("%s, or $%s", about.usage, variable)
		if shown[i] != 0 {
			usage += fmt.Sprintf(" (default %s)", shown[i])
		}
		flags.Func(about.flag, usage, func(text string) error { return set("--"+about.flag, text) })
	}
}

func (c *Config) describeSources() string {
	var parts []string
	for i, source := range c.sources {
		if source.name != "" {
			parts = append(parts, timingFlags[i].field+" is from "+source.name)
		}
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
