package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leasehold/leasehold/internal/lockspec"
)

// Lock names one store.
type Lock = lockspec.Lock

// The kinds of lock.
const (
	Lease     = lockspec.Lease
	ConfigMap = lockspec.ConfigMap
	Etcd      = lockspec.Etcd
)

// anonymous is the name of a lock that was given by its kind alone.
const anonymous = "lock"

var shorthands = []struct {
	word  string
	kinds []lockspec.Kind
}{
	{"configmaps", []lockspec.Kind{ConfigMap}},
	{"leases", []lockspec.Kind{Lease}},
	{"configmapsleases", []lockspec.Kind{ConfigMap, Lease}},
	{"etcd", []lockspec.Kind{Etcd}},
}

// Anonymous is the lock that a kind stands for while none of it is named.
func Anonymous(kind lockspec.Kind) Lock { return Lock{Kind: kind, Name: anonymous} }

func parseLocks(text string) ([]Lock, error) {
	var locks []Lock
	for part := range strings.SplitSeq(text, "+") {
		members, err := parseMembers(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		if locks = append(locks, members...); len(locks) > MaxMembers {
			return nil, fmt.Errorf("a lock may have at most %d members; remove some", MaxMembers)
		}
	}
	return locks, distinct(locks)
}

func distinct(locks []Lock) error {
	for i, lock := range locks {
		if slices.Contains(locks[:i], lock) {
			return fmt.Errorf("%s is named twice in one lock; remove one", lock)
		}
	}
	return nil
}

func parseMembers(text string) ([]Lock, error) {
	if strings.Contains(text, "/") {
		lock, err := lockspec.Parse(text)
		if lock.Kind == lockspec.Postgres || lock.Kind == lockspec.File {
			return nil, fmt.Errorf("%s locks aren't simulated; write lease/NAME, which is waited out by the same rules", lock.Kind)
		}
		return []Lock{lock}, err
	}
	var words []string
	for _, short := range shorthands {
		if words = append(words, short.word); strings.EqualFold(text, short.word) {
			locks := make([]Lock, len(short.kinds))
			for i, kind := range short.kinds {
				locks[i] = Anonymous(kind)
			}
			return locks, nil
		}
	}
	return nil, Unknown("lock", text, append(words, "lease/NAME", "configmap/NAME", "etcd/NAME"))
}

func parseLock(text string) (Lock, error) {
	locks, err := parseLocks(text)
	if err != nil {
		return Lock{}, err
	}
	if len(locks) > 1 {
		return Lock{}, fmt.Errorf("%q is several stores; name one, or leave the key out for all", text)
	}
	return locks[0], nil
}

// shorthand is the word for locks of these kinds, or empty.
func shorthand(locks []Lock) string {
	for _, short := range shorthands {
		if slices.EqualFunc(locks, short.kinds, func(l Lock, kind lockspec.Kind) bool { return l.Kind == kind }) {
			return short.word
		}
	}
	return ""
}

// FormatLocks writes the LOCKS of a release.
func FormatLocks(locks []Lock) string {
	named := slices.ContainsFunc(locks, func(l Lock) bool { return l != Anonymous(l.Kind) })
	if word := shorthand(locks); word != "" && !named {
		return word
	}
	parts := make([]string, len(locks))
	for i, lock := range locks {
		parts[i] = formatLock(lock)
	}
	return strings.Join(parts, "+")
}

func formatLock(lock Lock) string {
	if lock == Anonymous(lock.Kind) {
		return shorthand([]Lock{lock})
	}
	return lock.String()
}

// UnifyLocks replaces each lock that leaves out its name or namespace with the
// one that another release spells out, so that both are the same store.
func UnifyLocks(releases []*Release) error {
	var all []Lock
	for _, r := range releases {
		for _, lock := range r.Locks {
			if !slices.Contains(all, lock) {
				all = append(all, lock)
			}
		}
	}
	if len(all) > MaxLocks {
		return fmt.Errorf("%d locks are over the limit of %d; use fewer", len(all), MaxLocks)
	}
	for _, r := range releases {
		r.Locks = slices.Clone(r.Locks)
		for i := range r.Locks {
			var err error
			if r.Locks[i], err = spelledOut(r.Locks[i], all); err != nil {
				return atLine(r.line, err)
			}
		}
		if err := distinct(r.Locks); err != nil {
			return atLine(r.line, err)
		}
	}
	return nil
}

// abbreviates reports whether short may stand for a different, fuller lock.
func abbreviates(short, full Lock) bool {
	return short != full && short.Kind == full.Kind &&
		(short == Anonymous(short.Kind) || short.Namespace == "" && short.Name == full.Name)
}

// spelledOut finds the one lock among all that short stands for.
func spelledOut(short Lock, all []Lock) (Lock, error) {
	var matches, names []Lock
	for _, lock := range all {
		if lock == short || abbreviates(short, lock) {
			names = append(names, lock)
		}
	}
	for _, lock := range names {
		if !slices.ContainsFunc(names, func(fuller Lock) bool { return abbreviates(lock, fuller) }) {
			matches = append(matches, lock)
		}
	}
	switch len(matches) {
	case 0:
		known := make([]string, len(all))
		for i, lock := range all {
			known[i] = formatLock(lock)
		}
		return short, Unknown("lock", formatLock(short), known)
	case 1:
		return matches[0], nil
	}
	return short, fmt.Errorf("%s could be %s or %s; write it in full", formatLock(short), matches[0], matches[1])
}
