package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
)

// Versions of client-go, as the N of v0.N.
const (
	OldestClientGo = 17
	NewestClientGo = 37

	lastWithConfigMaps = 23
	lastWithMultiLock  = 27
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
	Locks    []Lock
	timing.Timings
	// Gate is set if the work runs on through a lapse, with its effects held back:
	// RunGated in leasehold, and Recovery with a WriteGate in client-go.
	Gate bool

	line int
}

// gateSuffix follows the IMPL of a gated release.
const gateSuffix = "+gate"

// ParseRelease reads IMPL[+gate]:LOCKS[@15s/10s/2s[/MAX]].
func ParseRelease(text string) (Release, error) {
	release, err := parseRelease(text)
	if err != nil {
		return Release{}, fmt.Errorf("release %q: %w", text, err)
	}
	return release, nil
}

func parseRelease(text string) (Release, error) {
	text, timings, _ := strings.Cut(text, "@")
	impl, locks, ok := strings.Cut(text, ":")
	if !ok {
		return Release{}, fmt.Errorf("write IMPL:LOCKS, as in leasehold:leases or client-go:configmaps@15s/10s/2s")
	}
	var release Release
	var err error
	if release.Locks, err = parseLocks(locks); err != nil {
		return release, err
	}
	impl, option, hasOption := strings.Cut(strings.ToLower(impl), "+")
	if option = "+" + strings.TrimSpace(option); hasOption && option != gateSuffix {
		return release, Unknown("option", option, []string{gateSuffix})
	}
	release.Gate = hasOption
	if release.ClientGo, err = parseImpl(strings.TrimSpace(impl), release.Locks); err != nil {
		return release, err
	}
	if release.Timings, err = timing.Parse(timings); err != nil {
		return release, err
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

var clientGoVersion = regexp.MustCompile(`^client-go-v0\.(\d{1,3})(\.\d+)?$`)

func parseImpl(impl string, locks []Lock) (int, error) {
	version := clientGoVersion.FindStringSubmatch(impl)
	switch {
	case impl == "leasehold":
		return 0, nil
	case impl != "client-go" && version == nil:
		return 0, Unknown("implementation", impl, []string{"leasehold", "client-go", "client-go-v0.N"})
	}
	newest, kind := NewestClientGo, shorthand(locks)
	switch kind {
	case "leases":
	case "configmaps":
		newest = lastWithConfigMaps
	case "configmapsleases":
		newest = lastWithMultiLock
	default:
		return 0, fmt.Errorf("client-go has no such lock; use configmaps, leases or configmapsleases, or switch to leasehold")
	}
	if version == nil {
		return newest, nil
	}
	minor, _ := strconv.Atoi(version[1])
	switch {
	case minor < OldestClientGo || minor > NewestClientGo:
		return 0, fmt.Errorf("there is no model of client-go v0.%d; use v0.%d to v0.%d", minor, OldestClientGo, NewestClientGo)
	case minor > newest:
		return 0, fmt.Errorf("client-go dropped %s after v0.%d; use client-go-v0.%d or leasehold", kind, newest, newest)
	}
	return minor, nil
}

// Impl names the library, and says whether the work is gated.
func (r Release) Impl() string {
	name := "leasehold"
	if r.ClientGo != 0 {
		name = fmt.Sprintf("client-go-v0.%d", r.ClientGo)
	}
	if r.Gate {
		name += gateSuffix
	}
	return name
}

// LongestLease is the most that the release ever stores as its duration.
func (r Release) LongestLease() time.Duration { return max(r.LeaseDuration, r.MaxLeaseDuration) }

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
