// Package timing parses, completes and checks the timings of an election.
package timing

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// Default holds client-go's customary timings.
var Default = Timings{LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}

// Longest is the longest duration that a Lease can store.
const Longest = (1<<31 - 2) * time.Second

// LongestStretch is the longest wait that is honoured after a record has vanished.
const LongestStretch = driver.MaxPastDuration

// Never is a time that doesn't come. LongAgo is before every event, and far enough from
// overflow to be added to.
const (
	Never   = time.Duration(math.MaxInt64)
	LongAgo = -Never / 2
)

// shortest is far below what a store can keep up with, and far above a number that lacks its unit.
const shortest = time.Millisecond

// Timings are client-go's three settings, and the most that the lease may stretch to.
// Zero means unset.
type Timings struct {
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	MaxLeaseDuration                          time.Duration
}

func (t Timings) String() string {
	text := fmt.Sprintf("%s/%s/%s", t.LeaseDuration, t.RenewDeadline, t.RetryPeriod)
	if t.MaxLeaseDuration != 0 {
		text += "/" + t.MaxLeaseDuration.String()
	}
	return text
}

// Stretched returns the timings with a longer lease, in the same proportions.
func (t Timings) Stretched(lease time.Duration) Timings {
	if lease > t.LeaseDuration {
		factor := float64(lease) / float64(t.LeaseDuration)
		t.LeaseDuration = lease
		t.RenewDeadline = tidy(time.Duration(factor * float64(t.RenewDeadline)))
		t.RetryPeriod = tidy(time.Duration(factor * float64(t.RetryPeriod)))
	}
	return t
}

// Window is how long a term lasts after the send of a confirmed write. It leaves
// at least a tenth of the lease for the work to stop in.
func (t Timings) Window() time.Duration {
	return min(t.RenewDeadline+t.RetryPeriod, (t.RenewDeadline+t.LeaseDuration)/2, t.LeaseDuration-t.LeaseDuration/10)
}

// StopMargin is the time between a term's lapse and the earliest takeover.
func (t Timings) StopMargin() time.Duration { return t.LeaseDuration - t.Window() }

// StartUpTime is how long a denial may mean nothing: an API server that is starting
// denies everything until it has loaded the Roles.
func (t Timings) StartUpTime() time.Duration { return max(2*t.RetryPeriod, 2*time.Second) }

// Resolve fills in the unset timings and checks the result.
func (t Timings) Resolve() (Timings, error) {
	for _, f := range t.fields() {
		if f.value < 0 || f.value > Longest {
			return t, fmt.Errorf("%s (%s) must be between 0s and %s; leave it unset for the default", f.name, f.value, Longest)
		}
		if f.value > 0 && f.value < shortest {
			return t, fmt.Errorf("%s (%s) must be at least %s; a bare number counts nanoseconds, so give it a unit, as in %s", f.name, f.value, shortest, withUnit(f.value))
		}
	}
	full := t.completed()
	given, fields := t.fields(), full.fields()
	show := func(i int) string {
		if given[i].value == 0 {
			return fmt.Sprintf("%s (%s, derived from the others)", fields[i].name, fields[i].value)
		}
		return fmt.Sprintf("%s (%s)", fields[i].name, fields[i].value)
	}
	switch {
	case full.LeaseDuration > Longest || full.LeaseDuration <= 0:
		return t, fmt.Errorf("%s must be at most %s; lower the timings", show(0), Longest)
	case full.MaxLeaseDuration != 0 && full.MaxLeaseDuration < full.LeaseDuration:
		return t, fmt.Errorf("%s must be at least %s, which it stretches; raise it, or leave it unset for a fixed lease", show(3), show(0))
	case full.MaxLeaseDuration > LongestStretch:
		return t, fmt.Errorf("%s must be at most %s; lower it", show(3), LongestStretch)
	case full.RenewDeadline >= full.LeaseDuration:
		return t, fmt.Errorf("%s must be shorter than %s, so that a leader stops before a standby starts; lower it or raise LeaseDuration", show(1), show(0))
	case full.RetryPeriod < shortest:
		return t, fmt.Errorf("%s must be at least %s; raise the timings", show(2), shortest)
	case full.RenewDeadline <= time.Duration(1.2*float64(full.RetryPeriod)):
		return t, fmt.Errorf("%s must be longer than 1.2 times %s, so that a failed renewal can be tried again; raise it or lower RetryPeriod", show(1), show(2))
	}
	return full, nil
}

// withUnit guesses what a bare number was meant to count.
func withUnit(bare time.Duration) string {
	if bare < 1000 {
		return fmt.Sprintf("%d*time.Second", bare)
	}
	return fmt.Sprintf("%d*time.Millisecond", bare)
}

// completed keeps the defaults' proportions, except that RetryPeriod never grows by
// itself and never shortens the lease: either is asked for to gain retries.
func (t Timings) completed() Timings {
	if t.RenewDeadline == 0 {
		t.RenewDeadline = max(min(t.RetryPeriod, Longest/5)*5, Default.RenewDeadline)
		if t.LeaseDuration != 0 {
			t.RenewDeadline = tidy(t.LeaseDuration * 2 / 3)
		}
	}
	if t.LeaseDuration == 0 {
		t.LeaseDuration = t.RenewDeadline * 3 / 2
	}
	if t.RetryPeriod == 0 {
		t.RetryPeriod = min(tidy(t.RenewDeadline/5), Default.RetryPeriod)
	}
	return t
}

// tidy drops digits that would only clutter the log.
func tidy(d time.Duration) time.Duration {
	if d < 100*time.Millisecond {
		return d
	}
	return d.Truncate(time.Millisecond)
}

type field struct {
	name  string
	value time.Duration
}

func (t Timings) fields() [4]field {
	return [4]field{{"LeaseDuration", t.LeaseDuration}, {"RenewDeadline", t.RenewDeadline}, {"RetryPeriod", t.RetryPeriod}, {"MaxLeaseDuration", t.MaxLeaseDuration}}
}

// ParseDuration reads a duration as people type it. Spaces don't matter, and
// the empty string gives zero, which means unset.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(joinUnits(text))
	if err != nil {
		if _, notNumber := strconv.ParseFloat(text, 64); notNumber == nil && strings.Trim(text, "0123456789.") == "" {
			return 0, fmt.Errorf("%q has no unit; write %q for seconds", text, text+"s")
		}
		return 0, fmt.Errorf("%q is not a duration; write it like 15s, 500ms or 1m30s", text)
	}
	if d < 0 {
		return 0, fmt.Errorf("%q is negative; write it like 15s, 500ms or 1m30s", text)
	}
	return d, nil
}

// joinUnits closes the gaps in "1m 30 s", but not in "1 5s", which is a slip.
func joinUnits(text string) string {
	var joined strings.Builder
	afterNumber := false
	for word := range strings.FieldsSeq(text) {
		if afterNumber && isNumeral(word[0]) {
			return text
		}
		joined.WriteString(word)
		afterNumber = isNumeral(word[len(word)-1])
	}
	return joined.String()
}

func isNumeral(c byte) bool { return c == '.' || '0' <= c && c <= '9' }

// Parse reads "15s/10s/2s", or its first one or two parts, and resolves it. A fourth
// part is the maximum.
func Parse(text string) (Timings, error) {
	var t Timings
	parts := strings.Split(text, "/")
	targets := []*time.Duration{&t.LeaseDuration, &t.RenewDeadline, &t.RetryPeriod, &t.MaxLeaseDuration}
	if len(parts) > len(targets) {
		return t, fmt.Errorf("%q has more than three timings and a maximum; write it like %s", text, Default)
	}
	for i, part := range parts {
		d, err := ParseDuration(part)
		if err != nil {
			return t, fmt.Errorf("%s: %w", t.fields()[i].name, err)
		}
		*targets[i] = d
	}
	return t.Resolve()
}
