package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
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

	fleet    fleet.Fleet
	seats    [processes]seat
	resource resource

	mu sync.Mutex
	// leading is the seat that took the latest step.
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
	config worker.Config
	// relays lead to each etcd member, and then to the API server.
	relays []*relay.TCP
	// busy is held during a fault of processLayer or networkLayer. The first guards worker.
	busy   [2]sync.Mutex
	worker *fleet.Worker
}

// survivor is the seat whose process is never ended, so that a leak can build up.
const survivor = 0

// drains are by seat. The longest outlasts a lease.
var drains = [processes]time.Duration{0, 0, 0, lease / 6, lease * 4 / 3}

func newContests() []*contest {
	return []*contest{
		{name: "lease", program: fleet.Leasehold, locks: []string{worker.Lease}},
		{name: "configmap", program: fleet.Leasehold, locks: []string{worker.ConfigMap}},
		{name: "etcd", program: fleet.Leasehold, locks: []string{worker.Etcd}},
		{name: "multi", program: fleet.Leasehold, locks: []string{worker.ConfigMap, worker.Lease, worker.Etcd}},
		{name: "gated-lease", program: fleet.Leasehold, locks: []string{worker.Lease}, gated: true},
		{name: "gated-multi", program: fleet.Leasehold, locks: []string{worker.ConfigMap, worker.Etcd}, gated: true},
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
			Identity: fmt.Sprint(c.name, "-", i), Timings: timings, Tuned: true,
			Drain: drains[i], Step: 40 * time.Millisecond,
		}
		if c.gated {
			s.config.Gated, s.config.MaxLeaseDuration = true, maxLease
		}
		for _, kind := range c.locks {
			s.config.Locks = append(s.config.Locks, worker.Lock{Kind: kind, Namespace: to.namespace, Name: c.name})
		}
		var addrs []string
		for _, target := range append(to.etcd.Endpoints(), to.kube.Addr) {
			r, err := relay.NewTCP(target)
			if err != nil {
				return err
			}
			s.relays, addrs = append(s.relays, r), append(addrs, r.Addr())
		}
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
	w, err := c.fleet.Start(c.program, s.config)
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
	c.leading = from
	c.resource.send(&c.seats[from], write{worker: w.Name, began: c.began[id], token: event.Token})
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
	if asked && err == nil || strings.Contains(w.Log(), election.ErrOverrun.Error()) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures = append(c.failures, fmt.Errorf("%w: %s had ended by %.4fs (asked to: %t): %w",
		errExit, w.Name, history.Now().Seconds(), asked, cmp.Or(err, errors.New("exit status 0"))))
}

func (c *contest) judge(heals []heal) (evidence, []error) {
	e := evidence{spans: c.fleet.History(), writes: c.resource.writes(), longestLease: c.longestLease()}
	// No round waits for the control to recover.
	if !c.control() {
		e.heals = heals
	}
	c.mu.Lock()
	failures := slices.Clone(c.failures)
	c.mu.Unlock()
	return e, append(e.violations(), failures...)
}
