package plan

import (
	"fmt"
	"time"

	"github.com/leasehold/leasehold/sim/internal/spec"
)

// trial makes the scenario in which one release gives way to another.
type trial func(from, to spec.Release) *spec.Scenario

// trials lists the plain rollouts first, since they make the clearest examples.
// A rollout can also stall half way, so the rest keep both releases running, with
// either in the lead, and then hit the leader.
func trials(from, to spec.Release) []trial {
	all := []trial{rollout(false), rollout(true)}
	if leavesATable(from, to) {
		all = append(all, wayBack)
	}
	for _, newLeads := range []bool{false, true} {
		leader := from
		if newLeads {
			leader = to
		}
		faults := []mishap{cutOff, pause, lateReplies, restartThenCutOff}
		if leader.Stretches() {
			faults = append(faults, stretchThenCutOff)
		}
		if leader.Gate {
			faults = append(faults, outage, cutOffForATime)
		}
		for _, fault := range faults {
			all = append(all, stalled(fault, newLeads, standbys))
		}
		all = append(all, contested(stalled(crash, newLeads, standbys)))
	}
	return all
}

func rollout(stateful bool) trial {
	return func(from, to spec.Release) *spec.Scenario {
		lease := max(from.LeaseDuration, to.LeaseDuration)
		return &spec.Scenario{
			About:    "Three replicas are rolled out, without a fault.",
			Duration: 4*lease + 20*time.Second, Latency: spec.Healthy,
			Groups: []spec.Group{{Name: "app", Replicas: 3, Release: from, Stateful: stateful}},
			Events: []spec.Event{{Do: spec.Rollout, At: lease, To: to}},
		}
	}
}

func leavesATable(from, to spec.Release) bool {
	return from.Shards != 0 && to.Shards == 0 && from.SharesLock(to)
}

func wayBack(from, to spec.Release) *spec.Scenario {
	s := rollout(false)(from, to)
	s.About = "Three replicas go back to one leader, and the group's record is then deleted."
	s.Events = append(s.Events, spec.Event{Do: spec.Delete, At: s.Duration, Lock: from.Locks[0], Part: spec.Table})
	s.Duration += 3 * max(from.LongestLease(), to.LongestLease())
	return s
}

// mishap describes and makes what happens to the leader at a given time, which
// is just over the longer LeaseDuration of the two releases.
type mishap func(at time.Duration, leader spec.Release) (string, []spec.Event)

func stalled(fault mishap, newLeads bool, standbys int) trial {
	return func(from, to spec.Release) *spec.Scenario {
		first, second := spec.Group{Name: "old", Release: from}, spec.Group{Name: "new", Release: to}
		if newLeads {
			first, second = second, first
		}
		lease := max(from.LeaseDuration, to.LeaseDuration)
		first.Replicas, second.Replicas, second.Start = 1, standbys, first.Release.RetryPeriod
		what, events := fault(lease+second.Start, first.Release)
		return &spec.Scenario{
			About:    fmt.Sprintf("Both releases run, and the %s one's leader %s.", first.Name, what),
			Duration: events[len(events)-1].At + 4*lease, Latency: spec.Healthy, Groups: []spec.Group{first, second}, Events: events,
		}
	}
}

// contested adds standbys of the leader's own release.
func contested(t trial) trial {
	return func(from, to spec.Release) *spec.Scenario {
		s := t(from, to)
		s.Groups[0].Replicas += standbys
		return s
	}
}

// cutOff refuses requests. If they hung, so would a release, and that flaw of
// client-go's would hide what the move adds to it.
func cutOff(at time.Duration, _ spec.Release) (string, []spec.Event) {
	return "is cut off", []spec.Event{{Do: spec.Fail, At: at, Who: spec.Leader}}
}

// longestCutOff hits the leader when its term has the longest to run.
func longestCutOff(leader spec.Release) mishap {
	if leader.Stretches() {
		return stretchThenCutOff
	}
	return cutOff
}

// stretchThenCutOff slows the leader by steps, so that it keeps its term, until its
// lease is at the maximum or well beyond that of either release.
func stretchThenCutOff(at time.Duration, leader spec.Release) (string, []spec.Event) {
	var events []spec.Event
	slowest := min(leader.LongestLease()/4, at)
	for latency, last := leader.Window()/4, false; !last; latency *= 2 {
		last = latency >= slowest
		slow := spec.Event{Do: spec.Slow, At: at, Who: spec.Leader, Latency: spec.Constant(min(latency, slowest).Round(time.Millisecond))}
		slow.For = max(8*slow.Latency.P50, leader.LeaseDuration)
		events, at = append(events, slow), at+slow.For
	}
	// A slow write lands long after its send, which would lengthen the standbys' wait.
	// So a quick one comes last, before the lease has shrunk.
	_, cut := cutOff(at+leader.Stretched(min(leader.LongestLease(), 4*slowest)).RetryPeriod, leader)
	return "meets a slow spell, stretches its lease and is then cut off", append(events, cut...)
}

// outage has a gated leader come back to a lock that its standbys think has expired.
func outage(at time.Duration, leader spec.Release) (string, []spec.Event) {
	return "loses the store with everybody else", []spec.Event{{Do: spec.Fail, At: at, For: at + leader.RetryPeriod}}
}

// cutOffForATime has a gated leader come back to a lock that another holds.
func cutOffForATime(at time.Duration, _ spec.Release) (string, []spec.Event) {
	return "is cut off and comes back", []spec.Event{{Do: spec.Partition, At: at, Who: spec.Leader, For: 2 * at}}
}

// crash slows the store too, which widens the races among the successors.
func crash(at time.Duration, leader spec.Release) (string, []spec.Event) {
	slow := (leader.RetryPeriod / 4).Round(time.Millisecond) + time.Millisecond
	return "crashes while the store is slow", []spec.Event{
		{Do: spec.Slow, At: at, Latency: spec.Latency{P50: slow, P99: 3 * slow}},
		{Do: spec.Crash, At: at, Who: spec.Leader, For: 3 * leader.LeaseDuration},
	}
}

// restartThenCutOff tries the second leader on whatever the first left behind.
func restartThenCutOff(at time.Duration, leader spec.Release) (string, []spec.Event) {
	return "restarts, and the next is cut off", []spec.Event{
		{Do: spec.Restart, At: at, Who: spec.Leader},
		{Do: spec.Fail, At: at + leader.LeaseDuration + 3*leader.RetryPeriod, Who: spec.Leader},
	}
}

func pause(at time.Duration, leader spec.Release) (string, []spec.Event) {
	return "is paused past its lease", []spec.Event{{Do: spec.Pause, At: at, Who: spec.Leader, For: 2 * leader.LeaseDuration}}
}

func lateReplies(at time.Duration, leader spec.Release) (string, []spec.Event) {
	late := (leader.RenewDeadline * 9 / 10).Round(time.Millisecond)
	return "gets a late reply and is then cut off", []spec.Event{
		{Do: spec.Slow, At: at, Who: spec.Leader, Side: spec.Replies, Latency: spec.Constant(late)},
		{Do: spec.Partition, At: at + late + leader.RetryPeriod*11/10, Who: spec.Leader},
	}
}
