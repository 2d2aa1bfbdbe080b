package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/sim/internal/clientgo"
)

// Versions of client-go, as the N of v0.N.
const (
	OldestClientGo = 17
	NewestClientGo = 38

	// unversioned stays put, so that a scenario file keeps its meaning.
	unversioned        = 37
	lastWithConfigMaps = 23
	lastWithMultiLock  = 27
)

// Versions of controller-runtime, as the N of v0.N. Each stands for its last patch.
const (
	oldestRuntime = 5
	newestRuntime = 25
	// clientGoLead is how far the N of its client-go is ahead of its own.
	clientGoLead = 12

	runtimeMultiLockSince = 7
	runtimeLeasesSince    = 12
	runtimeTimeoutSince   = 18
)

// One of these may follow IMPL.
const (
	gateSuffix   = "+gate"
	shardsSuffix = "+shards"
)

var versioned = regexp.MustCompile(`^(client-go|controller-runtime)-v0\.(\d{1,3})(\.\d+)?$`)

// parseImpl reads IMPL[+gate|+shards=N]. For client-go without a version, it sets the newest.
func (r *Release) parseImpl(text string) (pinned bool, err error) {
	impl, option, gated := strings.Cut(strings.ToLower(text), "+")
	impl, option = strings.TrimSpace(impl), "+"+strings.TrimSpace(option)
	if name, count, _ := strings.Cut(option, "="); name == shardsSuffix {
		return false, r.parseShards(impl, count)
	} else if gated && option != gateSuffix {
		return false, Unknown("option", option, []string{gateSuffix, shardsSuffix + "=N"})
	}
	r.Gate = gated
	version := versioned.FindStringSubmatch(impl)
	switch {
	case impl == "leasehold":
		return false, nil
	case impl == "concurrency":
		r.Concurrency = true
		return false, nil
	case impl == "client-go":
		if r.ClientGo = unversioned; gated {
			r.ClientGo = clientgo.RecoverySince
		}
		return false, nil
	case impl == "controller-runtime":
		return false, fmt.Errorf("controller-runtime needs its version, which decides the lock; write it like controller-runtime-v0.%d", newestRuntime)
	case version == nil:
		return false, Unknown("implementation", impl, []string{"leasehold", "client-go", "client-go-v0.N", "controller-runtime-v0.N", "concurrency"})
	}
	minor, _ := strconv.Atoi(version[2])
	oldest, newest := OldestClientGo, NewestClientGo
	if r.ClientGo = minor; version[1] == "controller-runtime" {
		oldest, newest = oldestRuntime, newestRuntime
		r.ControllerRuntime, r.ClientGo = minor, minor+clientGoLead
	}
	switch {
	case minor < oldest || minor > newest:
		return false, fmt.Errorf("there is no model of %s v0.%d; use v0.%d to v0.%d", version[1], minor, oldest, newest)
	case gated && r.ClientGo < clientgo.RecoverySince:
		return false, fmt.Errorf("%s has no gate; remove %s, or use client-go-v0.%d or leasehold", impl, gateSuffix, clientgo.RecoverySince)
	}
	return true, nil
}

func (r *Release) parseShards(impl, count string) (err error) {
	if impl != "leasehold" {
		return fmt.Errorf("only leasehold has shards, not %q; write it like leasehold+shards=64:leases", impl)
	}
	if r.Shards, err = strconv.Atoi(count); err != nil {
		return fmt.Errorf("%q is no count of shards; write it like leasehold+shards=64:leases", count)
	}
	return group.CheckCount(r.Shards)
}

// defaultLocks is empty unless the library has a default.
func (r *Release) defaultLocks() string {
	switch {
	case r.ControllerRuntime >= runtimeLeasesSince:
		return "leases"
	case r.ControllerRuntime >= runtimeMultiLockSince:
		return "configmapsleases"
	case r.ControllerRuntime != 0:
		return "configmaps"
	}
	return ""
}

// fitClientGo checks that client-go has the lock, and goes back to a version that has it
// unless one is pinned.
func (r *Release) fitClientGo(pinned bool) error {
	newest, kind := NewestClientGo, shorthand(r.Locks)
	switch kind {
	case "leases":
	case "configmaps":
		newest = lastWithConfigMaps
	case "configmapsleases":
		newest = lastWithMultiLock
	default:
		return errors.New("client-go has no such lock; use configmaps, leases or configmapsleases, or switch to leasehold")
	}
	switch {
	case r.ClientGo <= newest:
	case r.ControllerRuntime != 0:
		return fmt.Errorf("controller-runtime dropped %s after v0.%d; use controller-runtime-v0.%[2]d or leasehold", kind, newest-clientGoLead)
	case r.Gate:
		return fmt.Errorf("client-go dropped %s before it had a gate; use leases, or switch to leasehold", kind)
	case pinned:
		return fmt.Errorf("client-go dropped %s after v0.%d; use client-go-v0.%[2]d or leasehold", kind, newest)
	}
	r.ClientGo = min(r.ClientGo, newest)
	return nil
}

// Impl names the library, with its option.
func (r Release) Impl() string {
	name := "leasehold"
	if r.ControllerRuntime != 0 {
		name = fmt.Sprintf("controller-runtime-v0.%d", r.ControllerRuntime)
	} else if r.ClientGo != 0 {
		name = fmt.Sprintf("client-go-v0.%d", r.ClientGo)
	} else if r.Concurrency {
		name = "concurrency"
	}
	if r.Gate {
		name += gateSuffix
	} else if r.Shards != 0 {
		name += shardsSuffix + "=" + strconv.Itoa(r.Shards)
	}
	return name
}

// UsualTimeout is the request timeout that client-go recommends.
func (r Release) UsualTimeout() time.Duration { return max(r.RenewDeadline/2, time.Second) }

// DefaultTimeout is the request timeout that the library sets by itself, or zero.
func (r Release) DefaultTimeout() time.Duration {
	if r.ControllerRuntime >= runtimeTimeoutSince {
		return r.UsualTimeout()
	}
	return 0
}
