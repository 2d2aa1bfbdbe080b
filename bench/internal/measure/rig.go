// Package measure runs leasehold and its peers on real servers, and in the simulator.
package measure

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/bench/internal/crowd"
	"github.com/leasehold/leasehold/bench/internal/host"
	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/internal/testenv"
	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/internal/worker"
)

// Plan says what to measure, and how much.
type Plan struct {
	Timings    timing.Timings
	Contenders []Contender
	Profiles   []profile.Profile
	// Elections run side by side for Duration, for each profile and headline contender.
	Elections int
	Duration  time.Duration
	// Sweep lists the constant latencies.
	Sweep []time.Duration
	// Trials is the number of each event for a headline contender.
	Trials int
	// Candidates on one lock, and Locks in one process, list the sizes.
	Candidates, Locks []int
	// Handovers is how many follow each other among the fewest and the most Candidates.
	Handovers int
	// Simulated is the length of each run in the simulator.
	Simulated time.Duration
	// Everything gives the costly measurements to all contenders.
	Everything bool
}

// Rig is the servers that a plan is measured on.
type Rig struct {
	Plan
	// Done and Total count the steps of the measurements so far.
	Done, Total atomic.Int64

	kube      *testenv.Kube
	etcd      *testenv.Etcd
	namespace string
	// full and basic are users with the two Roles.
	full, basic *testenv.User
	names       atomic.Int64
}

// Start builds the plan's programs and starts the servers. The caller must
// Close the rig, even after an error. Only measurements on servers need it.
func (r *Rig) Start() (err error) {
	// Compiling beside running elections would starve them.
	for _, c := range r.Contenders {
		if _, err := crowd.Build(c.Library); err != nil {
			return err
		}
		if _, err := c.Library.Build(); err != nil {
			return err
		}
	}
	if r.etcd, err = testenv.StartEtcd(testenv.EtcdOptions{}); err != nil {
		return err
	}
	if r.kube, err = testenv.StartKube(testenv.KubeOptions{}); err != nil {
		return err
	}
	if r.namespace, err = r.kube.Namespace(); err != nil {
		return err
	}
	if r.full, err = r.user(testenv.AllVerbs); err != nil {
		return err
	}
	r.basic, err = r.user(testenv.MinimalVerbs)
	return err
}

func (r *Rig) user(verbs []string) (*testenv.User, error) {
	return r.kube.User(r.namespace, testenv.Rules{"leases": verbs, "configmaps": verbs})
}

// Close stops the servers.
func (r *Rig) Close() {
	if r.kube != nil {
		r.kube.Close()
	}
	if r.etcd != nil {
		r.etcd.Close()
	}
}

func (r *Rig) credentials(c Contender) *rest.Config {
	if c.Ours() && !c.Basic {
		return r.full.Config()
	}
	return r.basic.Config()
}

func (r *Rig) address(c Contender) string {
	if c.Backend == Etcd {
		return r.etcd.Members[0].Addr
	}
	return r.kube.Addr
}

func (r *Rig) newLock(c Contender) (locks []worker.Lock) {
	name := fmt.Sprint("lock-", r.names.Add(1))
	for _, kind := range c.Backend.kinds() {
		locks = append(locks, worker.Lock{Kind: kind, Namespace: r.namespace, Name: name})
	}
	return locks
}

// candidate campaigns for a new lock.
func (r *Rig) candidate(c Contender, server host.Server) host.Candidate {
	return host.Candidate{Locks: r.newLock(c), Server: server, Timings: worker.Timings(r.Timings), Tuned: c.Tuned}
}

func serverOf(config *rest.Config) (host.Server, error) {
	err := rest.LoadTLSFiles(config)
	return host.Server{Address: config.Host[len("https://"):], Token: config.BearerToken, CA: config.CAData}, err
}

// patiently bounds a wait for something that takes a lease duration or so.
func (r *Rig) patiently(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := 8*r.Timings.LeaseDuration + time.Minute
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
}

// pause returns early if ctx ends, which the caller's next step or result reports.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// pauseUpTo keeps elections out of step with each other, and faults with renewals.
func pauseUpTo(ctx context.Context, d time.Duration) { pause(ctx, rand.N(d)) }

// Quantiles sum up some durations, in seconds. P99 is the greatest of fewer than a hundred.
type Quantiles struct {
	N        int
	P50, P99 float64
}

func quantilesOf(durations []time.Duration) Quantiles {
	sorted := slices.Sorted(slices.Values(durations))
	n := len(sorted)
	if n == 0 {
		return Quantiles{}
	}
	return Quantiles{N: n, P50: sorted[n/2].Seconds(), P99: sorted[n*99/100].Seconds()}
}
