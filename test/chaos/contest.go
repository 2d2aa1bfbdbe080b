package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// contest is one election: its processes, their network and their resource.
type contest struct {
	name    string
	program fleet.Program
	locks   []string
	// gated elections work behind a gate, and their lease stretches.
	gated bool
	// shards is the count of a group. Each is judged as an election of its own.
	shards int
	// ranked elections have priorities, and mixed ones the programs of that name too.
	ranked, mixed bool
	// neighbours is enough to share the namespace's watch, or zero.
	neighbours int
	transfers  atomic.Int64

	fleet fleet.Fleet
	seats [processes]seat
	// resources are by shard.
	resources [groupShards]resource

	mu sync.Mutex
	// leading is the seat that took the latest step, in a group on its first shard.
	leading  int
	began    map[termID]time.Duration
	failures []error
}

type termID struct {
	worker *fleet.Worker
	term   int
}

// seat is the place of one process, and of those that replace it.
type seat struct {
	program fleet.Program
	config  worker.Config
	// relays lead to each etcd member, the API server and PostgreSQL.
	relays []*relay.TCP
	// busy is held during a fault of processLayer or networkLayer. The first guards worker.
	busy   [2]sync.Mutex
	worker *fleet.Worker
}

// survivor is the seat whose process is never ended, so that a leak can build up.
const survivor = 0

const groupShards = 12

// drains are by seat. The longest outlasts a lease.
var drains = [processes]time.Duration{0, 0, 0, lease / 6, lease * 4 / 3}

// priorities and mixed are by seat too.
var (
	priorities = [processes]int{0, 2, 0, 1, 0}
	mixed      = [processes]fleet.Program{fleet.Leasehold, fleet.Leasehold, fleet.ClientGo, fleet.Released, fleet.Leasehold}
)

func newContests() []*contest {
	return []*contest{
		{name: "lease", program: fleet.Leasehold, locks: []string{worker.Lease}, neighbours: 8},
		{name: "configmap", program: fleet.Leasehold, locks: []string{worker.ConfigMap}},
		{name: "etcd", program: fleet.Leasehold, locks: []string{worker.Etcd}, ranked: true},
		{name: "postgres", program: fleet.Leasehold, locks: []string{worker.Postgres}},
		{name: "multi", program: fleet.Leasehold, locks: []string{worker.ConfigMap, worker.Lease, worker.Etcd}, ranked: true},
		{name: "gated-lease", program: fleet.Leasehold, locks: []string{worker.Lease}, gated: true, ranked: true},
		{name: "gated-multi", program: fleet.Leasehold, locks: []string{worker.ConfigMap, worker.Etcd, worker.Postgres}, gated: true},
		{name: "shards", program: fleet.Leasehold, locks: []string{worker.Lease}, shards: groupShards},
		{name: "mixed", program: fleet.Leasehold, locks: []string{worker.Lease}, ranked: true, mixed: true},
		{name: "client-go", program: fleet.ClientGo, locks: []string{worker.Lease}},
	}
}

// control reports whether the election is there to show that the checker can fail.
func (c *contest) control() bool { return c.program != fleet.Leasehold }

func (c *contest) longestLease() time.Duration {
	if c.gated {
		return maxLease
	}
	return lease
}

// connect gives each seat its own way to each server.
func (c *contest) connect(to *servers) error {
	c.fleet.OnEvent, c.began = c.stepped, map[termID]time.Duration{}
	for i := range c.seats {
		s := &c.seats[i]
		s.config = worker.Config{
			Identity: fmt.Sprint(c.name, "-", i), Timings: timings, Tuned: !c.mixed,
			Drain: drains[i], Step: 40 * time.Millisecond, Shards: c.shards, Neighbours: c.neighbours,
		}
		if c.ranked {
			s.config.Priority = priorities[i]
		}
		if c.mixed {
			s.program = mixed[i]
		}
		if c.gated {
			s.config.Gated, s.config.MaxLeaseDuration = true, maxLease
		}
		for _, kind := range c.locks {
			s.config.Locks = append(s.config.Locks, worker.Lock{Kind: kind, Namespace: to.namespace, Name: c.name})
		}
		var addrs []string
		for _, target := range append(to.etcd.Endpoints(), to.kube.Addr, to.postgres.Addr) {
			r, err := relay.NewTCP(target)
			if err != nil {
				return err
			}
			s.relays, addrs = append(s.relays, r), append(addrs, r.Addr())
		}
		s.config.Postgres = testenv.PostgresURL(addrs[etcdMembers+1], testenv.PostgresAdmin)
		s.config.Endpoints = addrs[:etcdMembers]
		s.config.Kube = fleet.Kube(testenv.Via(to.user.Config(), addrs[etcdMembers]))
	}
	return nil
}

func (c *contest) close() {
	c.fleet.Close()
	for i := range c.seats {
		for _, r := range c.seats[i].relays {
			r.Close()
		}
	}
}

// fill starts a new process in a seat.
func (c *contest) fill(s *seat) error {
	w, err := c.fleet.Start(cmp.Or(s.program, c.program), s.config)
	if err == nil {
		s.worker = w
	}
	return err
}

// usage is what a process holds. It is empty if the process has exited.
type usage struct {
	fleet.Usage
	process string
}

func (c *contest) weighSurvivor() usage {
	w := c.seats[survivor].worker
	used, err := w.Usage(true)
	if err != nil {
		return usage{}
	}
	return usage{used, w.Name}
}

// stepped turns each step of work into a write.
func (c *contest) stepped(w *fleet.Worker, event worker.Event) {
	from := 0
	for c.seats[from].config.Identity != w.Config.Identity {
		from++
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	id := termID{w, event.Term}
	if _, known := c.began[id]; !known {
		c.began[id] = event.At
	}
	if event.Shard == 0 {
		c.leading = from
	}
	if w.Program != fleet.ClientGo || c.control() {
		c.resources[event.Shard].send(&c.seats[from], write{worker: w.Name, began: c.began[id], token: event.Token})
	}
}

// replaceExited refills the seats of processes that have ended by themselves.
func (c *contest) replaceExited(context.Context) error {
	for i := range c.seats {
		if s := &c.seats[i]; s.worker.Exited() {
			c.judgeExit(s.worker, false)
			if err := c.fill(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *contest) judgeExit(w *fleet.Worker, asked bool) {
	err := w.Wait()
	// A pause can fall between the end of a term and the return of its work.
	if asked && err == nil || strings.Contains(w.Log(), election.ErrOverrun.Error()) || c.mixed && w.Program == fleet.ClientGo {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures = append(c.failures, fmt.Errorf("%w: %s had ended by %.4fs (asked to: %t): %w",
		errExit, w.Name, history.Now().Seconds(), asked, cmp.Or(err, errors.New("exit status 0"))))
}

// leaderships is the number of histories to judge.
func (c *contest) leaderships() int { return max(c.shards, 1) }

// judge returns the evidence by shard.
func (c *contest) judge(heals []heal) (all []evidence, violations []error) {
	for shard := range c.leaderships() {
		e := evidence{spans: c.fleet.HistoryOf(shard), writes: c.resources[shard].writes(), longestLease: c.longestLease(), mixed: c.mixed}
		// No round waits for the control to recover.
		if !c.control() {
			e.heals = heals
		}
		all = append(all, e)
		for _, violation := range e.violations() {
			if c.shards > 0 {
				violation = fmt.Errorf("shard %d: %w", shard, violation)
			}
			violations = append(violations, violation)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return all, append(violations, c.failures...)
}
