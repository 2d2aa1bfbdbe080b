package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
)

// Bounds on the timings that can be simulated.
const (
	MinRetryPeriod   = time.Millisecond
	MaxLeaseDuration = 24 * time.Hour
	MaxMembers       = 8
)

// Release is one build of an application: its library, its lock and its timings.
type Release struct {
	// ClientGo is the N of client-go v0.N, or zero for leasehold.
	ClientGo int
	// ControllerRuntime is the N of the controller-runtime v0.N around it, or zero.
	ControllerRuntime int
	// Concurrency is set for the package of that name in etcd's client.
	Concurrency bool
	Locks       []Lock
	timing.Timings
	// Gate is set if the work runs on through a lapse, with its effects held back:
	// RunGated in leasehold, and Recovery with a WriteGate in client-go.
	Gate bool
	// Shards is the count of a group of shards, and zero for one leader.
	Shards int

	line int
}

// ParseRelease reads IMPL[+gate|+shards=N]:LOCKS[@15s/10s/2s[/MAX]].
func ParseRelease(text string) (Release, error) {
	release, err := parseRelease(text)
	if err != nil {
		return Release{}, fmt.Errorf("release %q: %w", text, err)
	}
	return release, nil
}

func parseRelease(text string) (Release, error) {
	text, timings, _ := strings.Cut(text, "@")
	impl, locks, _ := strings.Cut(text, ":")
	var release Release
	pinned, err := release.parseImpl(impl)
	switch locks = cmp.Or(strings.TrimSpace(locks), release.defaultLocks()); {
	case err != nil && (locks != "" || strings.Contains(impl, "-")):
		return release, err
	case locks == "":
		return release, errors.New("write IMPL:LOCKS, as in leasehold:leases or client-go:configmaps@15s/10s/2s")
	}
	if release.Locks, err = parseLocks(locks); err != nil {
		return release, err
	}
	if release.Shards != 0 && len(release.Locks) > 1 {
		return release, errors.New("a group of shards takes one store; name one lock")
	}
	if release.ClientGo != 0 {
		if err := release.fitClientGo(pinned); err != nil {
			return release, err
		}
	}
	if release.Timings, err = timing.Parse(timings); err != nil {
		return release, err
	}
	if release.Concurrency && (shorthand(release.Locks) != "etcd" || release.Gate || release.MaxLeaseDuration != 0) {
		return release, errors.New("concurrency has one etcd lock, no gate and no maximum; write it like concurrency:etcd@60s, with its session's TTL")
	}
	return release, release.CheckTimings()
}

// CheckTimings refuses resolved timings that can't be simulated.
func (r *Release) CheckTimings() error {
	switch {
	case r.RetryPeriod < MinRetryPeriod:
		return fmt.Errorf("RetryPeriod (%s) is too short to simulate; use %s or more", r.RetryPeriod, MinRetryPeriod)
	case r.LeaseDuration > MaxLeaseDuration:
		return fmt.Errorf("LeaseDuration (%s) is too long to simulate; use %s or less", r.LeaseDuration, FormatDuration(MaxLeaseDuration))
	case r.ClientGo != 0 && r.MaxLeaseDuration != 0:
		return fmt.Errorf("client-go's lease can't stretch; remove the maximum (%s) or switch to leasehold", FormatDuration(r.MaxLeaseDuration))
	case r.ClientGo != 0 && r.LeaseDuration < time.Second:
		return fmt.Errorf("client-go would store LeaseDuration (%s) as 0 seconds; use 1s or more", r.LeaseDuration)
	}
	return nil
}

// Native reports whether the release runs leasehold.
func (r Release) Native() bool { return r.ClientGo == 0 && !r.Concurrency }

// LongestLease is the most that the release ever stores as its duration.
func (r Release) LongestLease() time.Duration { return max(r.LeaseDuration, r.MaxLeaseDuration) }

// Stretches reports whether the lease can grow.
func (r Release) Stretches() bool { return r.MaxLeaseDuration > r.LeaseDuration }

func (r Release) String() string {
	text := r.Impl() + ":" + FormatLocks(r.Locks)
	if r.Timings != timing.Default {
		text += "@" + FormatTimings(r.Timings)
	}
	return text
}

// FormatTimings writes timings as people type them.
func FormatTimings(t timing.Timings) string {
	text := FormatDuration(t.LeaseDuration) + "/" + FormatDuration(t.RenewDeadline) + "/" + FormatDuration(t.RetryPeriod)
	if t.MaxLeaseDuration != 0 {
		text += "/" + FormatDuration(t.MaxLeaseDuration)
	}
	return text
}

// SharesLock reports whether the two releases meet in at least one store.
func (r Release) SharesLock(other Release) bool {
	return slices.ContainsFunc(r.Locks, func(lock Lock) bool { return slices.Contains(other.Locks, lock) })
}
