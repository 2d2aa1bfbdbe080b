package election

import (
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"

	"github.com/leasehold/leasehold/clockx"
	"github.com/leasehold/leasehold/internal/address"
	"github.com/leasehold/leasehold/internal/timing"
)

// Config describes a candidate. Its zero value is ready to use.
//
// With no timing set they are 15s, 10s and 2s. Otherwise the unset ones keep those
// proportions, except that RetryPeriod never grows by itself and never shortens the
// lease: a LeaseDuration of 60s alone gives 60s, 40s and 2s, and a RetryPeriod of 200ms
// alone gives 15s, 10s and 200ms. None may be under a millisecond.
type Config struct {
	// Identity names the candidate to people; the default is the host name. Safety
	// doesn't depend on its being unique. It may have up to 512 bytes of UTF-8,
	// without control characters.
	Identity string
	// Address is the host and port at which others reach this candidate, such as
	// "10.0.0.7:8080". They see it in their Status while it leads.
	Address string
	// Priority has the healthy candidate with the highest come to lead: it asks the
	// holder to step down, and never takes a live lock. It may be negative.
	Priority int

	// LeaseDuration is how long a standby waits for a leader that has gone quiet.
	LeaseDuration time.Duration
	// RenewDeadline sets how long a leader works on without a confirmed renewal:
	// RenewDeadline + RetryPeriod from the send of the last one, but at most half
	// way from RenewDeadline to LeaseDuration, and at most nine tenths of the lease.
	RenewDeadline time.Duration
	// RetryPeriod is the time between renewals.
	RetryPeriod time.Duration
	// MaxLeaseDuration lets the lease stretch, up to this, while the holder's requests
	// are slow or failing. The other timings stretch in proportion. So a short lease can
	// fail over fast and still outlast a slow store. Leave it unset beside client-go up
	// to v0.26, which ignores a stored duration.
	MaxLeaseDuration time.Duration

	// Logger gets one line per change. The default is hclog's default logger.
	Logger Logger
	// Clock replaces clockx.System in tests.
	Clock clockx.Clock

	// NoProofOfDeath makes candidates on this host wait this process out when it
	// dies, instead of taking over at once, and makes it wait for them. Set it if
	// the work can go on in processes that don't keep this one's descriptors.
	NoProofOfDeath bool

	sources [4]source
}

// Logger is satisfied by hclog.Logger and *slog.Logger. It is called from a
// goroutine of its own, so a slow one can't delay a renewal.
type Logger interface {
	Debug(msg string, keysAndValues ...any)
	Info(msg string, keysAndValues ...any)
	Warn(msg string, keysAndValues ...any)
	Error(msg string, keysAndValues ...any)
}

const maxIdentity = 512

// Resolve returns the configuration that New would use, with every default filled
// in, or the error that it would give.
func (c Config) Resolve() (Config, error) {
	for _, source := range c.sources {
		if source.err != nil {
			return c, fmt.Errorf("election: %s: %w", source.name, source.err)
		}
	}
	t, err := c.timings().Resolve()
	if err != nil {
		return c, fmt.Errorf("election: %w%s", err, c.describeSources())
	}
	c.LeaseDuration, c.RenewDeadline, c.RetryPeriod = t.LeaseDuration, t.RenewDeadline, t.RetryPeriod

	if c.Identity == "" {
		if c.Identity, err = os.Hostname(); err != nil {
			return c, fmt.Errorf("election: Identity is empty and the host name can't be read; set Identity: %w", err)
		}
	}
	if len(c.Identity) > maxIdentity {
		return c, fmt.Errorf("election: Identity has %d bytes but may have at most %d; shorten it", len(c.Identity), maxIdentity)
	}
	if !utf8.ValidString(c.Identity) || strings.ContainsFunc(c.Identity, unicode.IsControl) {
		return c, fmt.Errorf("election: Identity (%q) must be UTF-8 without control characters such as a newline; remove them", c.Identity)
	}
	if err := address.Check(c.Address); c.Address != "" && err != nil {
		return c, fmt.Errorf("election: Address (%.80q) %w", c.Address, err)
	}

	if c.Logger == nil {
		c.Logger = hclog.Default().Named("election")
	}
	if c.Clock == nil {
		c.Clock = clockx.System()
	}
	return c, nil
}

func (c *Config) timings() timing.Timings {
	return timing.Timings{LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod, MaxLeaseDuration: c.MaxLeaseDuration}
}
