package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Limits on a scenario file.
const (
	MaxFileSize   = 256 << 10
	MaxCandidates = 1000
	MaxLocks      = 100
	MaxEvents     = 1000
	MaxDuration   = 366 * 24 * time.Hour
	// MaxOccurrences counts each repeat of an event, for each pod that it hits.
	MaxOccurrences = 200_000
	// MaxPeriods bounds the retry periods that all candidates live through together.
	MaxPeriods = 20_000_000
)

// Settle resolves the names in a scenario, and checks what no
// single value shows.
func (s *Scenario) Settle() error {
	if s.Duration == 0 {
		return errors.New("duration is zero; write it like 3m")
	}
	if len(s.Groups) == 0 {
		return errors.New("pods is empty; add an entry with a release")
	}
	if err := UnifyLocks(s.Releases()); err != nil {
		return err
	}
	candidates := 0
	for i := range s.Groups {
		g := &s.Groups[i]
		candidates += g.Replicas
		if err := s.checkGroup(i, candidates); err != nil {
			return atLine(g.line, err)
		}
	}
	locks, occurrences := s.Locks(), 0
	for i := range s.Events {
		e := &s.Events[i]
		if err := s.settleEvent(e, locks); err != nil {
			return atLine(e.line, err)
		}
		if occurrences += s.occurrences(e, candidates); occurrences > MaxOccurrences {
			return atLine(e.line, fmt.Errorf("events would hit pods and locks over %d times; raise every or shorten duration", MaxOccurrences))
		}
	}
	return s.CheckSize()
}

func (s *Scenario) checkGroup(i, candidates int) error {
	g := &s.Groups[i]
	switch {
	case candidates > MaxCandidates:
		return fmt.Errorf("%d candidates are over the limit of %d; lower replicas", candidates, MaxCandidates)
	case g.Name == Leader || g.Name == Standby:
		return fmt.Errorf("the name %q has a meaning of its own in events; choose another", g.Name)
	case slices.ContainsFunc(s.Groups[:i], func(other Group) bool { return other.Name == g.Name }):
		return fmt.Errorf("two entries of pods are named %q; give each a name of its own", g.Name)
	case g.Priority != 0 && (g.NoRequests || g.Release.Shards != 0):
		return errors.New("priority has no effect with no-requests, or in a group of shards; remove it")
	case g.Start >= s.Duration:
		return s.tooLate("start", g.Start)
	}
	return nil
}

func (s *Scenario) tooLate(key string, at time.Duration) error {
	return fmt.Errorf("%s (%s) is not within duration (%s); lower it or raise duration", key, FormatDuration(at), FormatDuration(s.Duration))
}

func (s *Scenario) settleEvent(e *Event, locks []Lock) error {
	if e.Lock != (Lock{}) {
		var err error
		if e.Lock, err = spelledOut(e.Lock, locks); err != nil {
			return err
		}
	}
	hits := func(etcd bool) bool {
		return slices.ContainsFunc(locks, func(l Lock) bool { return (l.Kind == Etcd) == etcd && (e.Lock == Lock{} || e.Lock == l) })
	}
	switch {
	case e.At >= s.Duration:
		return s.tooLate("at", e.At)
	case e.Every != 0 && e.Every < e.Lasts():
		return fmt.Errorf("every (%s) is shorter than the event lasts (%s); raise it or lower for", FormatDuration(e.Every), FormatDuration(e.Lasts()))
	case e.Every != 0 && e.Lasts() == 0 && e.Do.Lasting():
		return fmt.Errorf("%s without for never ends, so it can't repeat; add for or remove every", e.Do)
	case (e.Do == FailWork || e.Part != AllRecords) && !s.Sharded():
		return errors.New("fail-work and record need a group of shards; use a release like leasehold+shards=64:leases")
	case e.Do >= Transfer && !slices.ContainsFunc(s.Releases(), func(r *Release) bool { return r.Native() && r.Shards == 0 }):
		return fmt.Errorf("%s needs a release of leasehold with one leader; add one or remove the event", e.Do)
	case e.Do == ExpireLease && !hits(true):
		return errors.New("expire-lease needs an etcd lock; name one or remove the event")
	case e.Do == SlowAdmission && !hits(false):
		return errors.New("slow-admission needs a Kubernetes lock; name one or remove the event")
	case e.Do == Restore && e.By > e.At:
		return fmt.Errorf("by (%s) goes back before the start; lower it to at (%s) or less", FormatDuration(e.By), FormatDuration(e.At))
	case e.Do == Restore && e.Every != 0 && e.By > e.Every:
		return fmt.Errorf("by (%s) goes back before the last restore; lower it to every (%s) or less", FormatDuration(e.By), FormatDuration(e.Every))
	case e.Do == Rollback && !slices.ContainsFunc(s.Events, func(o Event) bool { return o.Do == Rollout && o.At <= e.At }):
		return errors.New("no rollout comes before this rollback; add one or remove it")
	}
	return s.checkTarget(e)
}

func (s *Scenario) checkTarget(e *Event) error {
	var known []string
	for i := range s.Groups {
		known = append(known, s.Groups[i].Name)
	}
	if e.Do != Rollout && e.Do != Rollback {
		if cut := strings.LastIndexByte(e.Who, '-'); cut >= 0 && slices.Contains(known, e.Who[:cut]) {
			if n, err := strconv.Atoi(e.Who[cut+1:]); err == nil && e.Who == PodName(e.Who[:cut], n) {
				return s.checkPod(e, &s.Groups[slices.Index(known, e.Who[:cut])], n)
			}
		}
		known = append(known, Leader, Standby, PodName(known[0], 0))
	}
	if e.Who != "" && !slices.Contains(known, e.Who) {
		return Unknown("target", e.Who, known)
	}
	return nil
}

func (s *Scenario) checkPod(e *Event, g *Group, n int) error {
	renumbered := !g.Stateful && slices.ContainsFunc(s.Events, func(o Event) bool { return o.Do == Rollout })
	if n >= g.Replicas && !renumbered {
		return fmt.Errorf("there is no pod %q; the last is %q", e.Who, PodName(g.Name, g.Replicas-1))
	}
	return nil
}

// PodName is the name of a group's nth pod.
func PodName(group string, n int) string { return group + "-" + strconv.Itoa(n) }

func (s *Scenario) occurrences(e *Event, candidates int) int {
	repeats := time.Duration(1)
	if e.Every != 0 {
		repeats += min((s.Duration-e.At)/e.Every, MaxOccurrences)
	}
	if e.Who == Leader || e.Who == Standby || !e.Do.HitsPods() {
		return int(repeats)
	}
	return int(repeats) * candidates
}

// CheckSize refuses a scenario that would take minutes to run.
func (s *Scenario) CheckSize() error {
	shortest, members, candidates := MaxLeaseDuration, 1, 0
	for _, r := range s.Releases() {
		shortest, members = min(shortest, r.RetryPeriod), max(members, len(r.Locks))
	}
	for i := range s.Groups {
		candidates += s.Groups[i].Replicas
	}
	if periods := float64(s.Duration/shortest) * float64(members*candidates); periods > MaxPeriods {
		return fmt.Errorf("%d candidates for %s at a RetryPeriod of %s make %.0f periods, over the limit of %d; shorten duration or lower replicas",
			candidates, FormatDuration(s.Duration), shortest, periods, MaxPeriods)
	}
	return nil
}
