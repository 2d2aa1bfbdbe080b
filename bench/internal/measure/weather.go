package measure

import (
	"net/http"
	"sync"
	"time"

	"github.com/leasehold/leasehold/bench/internal/grpcrelay"
	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// weather applies a profile to the requests of one election, and meters them meanwhile.
type weather struct {
	contender Contender

	mu sync.Mutex
	// profile is nil between spells.
	profile *profile.Profile
	since   time.Time
	// busyUntil is when the requests so far will have been served.
	busyUntil time.Time
	requests  int
	renewals  []time.Duration
}

func (w *weather) set(p *profile.Profile) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.profile, w.since = p, time.Now()
}

func (w *weather) Request() profile.Fate {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.profile == nil {
		return profile.Fate{}
	}
	w.requests++
	fate, now := w.profile.Draw(), time.Now()
	queued := max(w.busyUntil.Sub(now), 0) + w.profile.Service
	w.busyUntil, fate.Delay = now.Add(queued), fate.Delay+queued
	return fate
}

func (w *weather) EventDelay() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.profile == nil {
		return 0
	}
	return w.profile.Draw().ReplyDelay
}

func (w *weather) Answered(method string, took time.Duration) {
	// leasehold's keep-alives only spare etcd some revisions.
	renews := method == "update" || method == "patch" || method == "Txn" || method == "LeaseKeepAlive" && !w.contender.Ours()
	w.mu.Lock()
	defer w.mu.Unlock()
	if renews && w.profile != nil && took <= time.Since(w.since) {
		w.renewals = append(w.renewals, took)
	}
}

func (w *weather) metered() (requests int, renewals []time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests, w.renewals
}

func (w *weather) onKubernetes(request relay.Request) relay.Fault {
	arrived, fate := time.Now(), w.Request()
	fault := relay.Fault{Delay: fate.Delay, ReplyDelay: fate.ReplyDelay, Hang: fate.Hang}
	if fate.Fail {
		fault.Status = http.StatusServiceUnavailable
	}
	if request.Verb == "watch" {
		fault.EventDelay = w.EventDelay
	}
	fault.Answered = func(status int) {
		if status == http.StatusOK {
			w.Answered(request.Verb, time.Since(arrived))
		}
	}
	return fault
}

// behindRelay puts the weather between a contender and its server.
func (r *Rig) behindRelay(w *weather) (way worker.Config, closeRelay func(), err error) {
	if w.contender.Backend == Etcd {
		etcd, err := grpcrelay.New(r.address(w.contender), w)
		if err != nil {
			return way, nil, err
		}
		return r.via(w.contender, etcd.Addr()), etcd.Close, nil
	}
	kube, err := relay.NewKube(r.kube.Admin())
	if err != nil {
		return way, nil, err
	}
	kube.SetHook(w.onKubernetes)
	return worker.Config{Kube: fleet.Kube(kube.Config(r.credentials(w.contender)))}, kube.Close, nil
}
