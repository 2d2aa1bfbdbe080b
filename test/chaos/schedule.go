package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/leasehold/leasehold/test/rig/worker"
)

// timings are a fifth of the defaults, so that an hour holds hundreds of takeovers.
var timings = worker.Timings{LeaseDuration: lease, RenewDeadline: 2 * time.Second, RetryPeriod: 400 * time.Millisecond}

const (
	lease = 3 * time.Second
	// maxLease is for the elections that stretch. A round waits for their recovery, so it is modest.
	maxLease    = 3 * lease
	roundLength = 4 * lease
	processes   = 5
	etcdMembers = 3
	// leader is the target that stands for whoever leads when the fault begins.
	leader = -1
)

type kind string

// A fault of a process or its network strikes every election at once.
const (
	kill     kind = "kill"  // leaves proof of death
	crash    kind = "crash" // leaves none, as on another host
	shutdown kind = "shutdown"
	pause    kind = "pause"

	partition   kind = "partition"
	cutEndpoint kind = "cut-endpoint"
	refuse      kind = "refuse"
	delay       kind = "delay"
	lateReplies kind = "late-replies"
	silence     kind = "silence"
	reset       kind = "reset"

	etcdKill  kind = "etcd-kill"
	etcdStop  kind = "etcd-stop"
	etcdPause kind = "etcd-pause"
	etcdMove  kind = "etcd-move-leader"
	kubeKill  kind = "apiserver-kill"
	kubePause kind = "apiserver-pause"

	postgresKill kind = "postgres-kill"
	postgresStop kind = "postgres-stop"
	webhook      kind = "slow-webhook"

	transfer kind = "transfer"
	deletion kind = "delete-lock"
)

type layer int

const (
	processLayer layer = iota
	networkLayer
	etcdLayer
	kubeLayer
	postgresLayer
	lockLayer
)

type kindOfFault struct {
	kind
	layer
	weight int
}

// Server faults are the rarer ones, because no election can make progress during most of them.
var kinds = []kindOfFault{
	{kill, processLayer, 9}, {crash, processLayer, 9}, {shutdown, processLayer, 9}, {pause, processLayer, 12},
	{partition, networkLayer, 12}, {cutEndpoint, networkLayer, 6}, {refuse, networkLayer, 6}, {delay, networkLayer, 9},
	{lateReplies, networkLayer, 6}, {silence, networkLayer, 9}, {reset, networkLayer, 6},
	{etcdKill, etcdLayer, 2}, {etcdStop, etcdLayer, 1}, {etcdPause, etcdLayer, 3}, {etcdMove, etcdLayer, 3},
	{kubeKill, kubeLayer, 1}, {kubePause, kubeLayer, 1}, {postgresKill, postgresLayer, 1}, {postgresStop, postgresLayer, 1}, {webhook, kubeLayer, 2},
	{transfer, lockLayer, 12},
}

var deleting = kindOfFault{kind: deletion, layer: lockLayer}

type fault struct {
	kindOfFault
	// target is a seat, an etcd member, or leader.
	target int
	// after counts from the start of the round.
	after, lasts time.Duration
	// endpoint is the etcd member that cutEndpoint hides; lag is the round trip under delay, or what a webhook takes.
	endpoint int
	lag      time.Duration
}

func (f fault) String() string {
	target := fmt.Sprintf("(%d)", f.target)
	switch {
	case f.kind == transfer && f.target == leader:
		target = "(any)"
	case f.layer >= kubeLayer && f.kind != transfer || f.kind == etcdMove:
		target = ""
	case f.target == leader:
		target = "(leader)"
	}
	return fmt.Sprintf("%s%s@%.1fs+%.1fs", f.kind, target, f.after.Seconds(), f.lasts.Seconds())
}

// schedule is an endless series of rounds that depends on the seed alone.
type schedule struct {
	random *rand.Rand
	// unused kinds come first, so that even a short run meets them all.
	unused, weighted []kindOfFault
	rounds           int
}

func newSchedule(seed uint64) *schedule {
	s := &schedule{random: rand.New(rand.NewPCG(seed, 0))}
	for _, i := range s.random.Perm(len(kinds)) {
		s.unused = append(s.unused, kinds[i])
		s.weighted = append(s.weighted, slices.Repeat(kinds[i:i+1], kinds[i].weight)...)
	}
	return s
}

// round draws faults that overlap in time.
func (s *schedule) round() []fault {
	// A deletion has a round to itself, since a restarted server has lost the history
	// that shows it. The first comes early.
	if s.rounds++; s.rounds%6 == 2 {
		return []fault{{kindOfFault: deleting, lasts: lease/2 + s.below(lease)}}
	}
	faults := make([]fault, 8+s.random.IntN(15))
	for i := range faults {
		faults[i] = s.fault()
	}
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.after, b.after) })
	return faults
}

func (s *schedule) fault() fault {
	f := fault{
		kindOfFault: s.weighted[s.random.IntN(len(s.weighted))],
		target:      leader,
		after:       s.below(roundLength - lease/10),
		// Some end just before a term would lapse, and some well after a takeover.
		lasts:    lease/10 + s.below(2*lease),
		endpoint: s.random.IntN(etcdMembers),
		lag:      s.below(lease * 2 / 3),
	}
	// Faults that end together leave the elections something to recover from.
	f.lasts = min(f.lasts, roundLength-f.after)
	if len(s.unused) > 0 {
		f.kindOfFault, s.unused = s.unused[0], s.unused[1:]
	}
	if s.random.IntN(5) < 2 {
		f.target = s.random.IntN(processes)
		if f.layer == etcdLayer {
			f.target = f.endpoint
		}
	}
	return f
}

func (s *schedule) below(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}
