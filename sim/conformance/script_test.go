package conformance

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/sim/internal/clientgo"
	"github.com/leasehold/leasehold/sim/internal/store"
)

const identity = "me"

// api is an API server whose faults and rival writers follow from a seed alone.
// Its clock is that of a synctest bubble.
type api struct {
	random *rand.Rand
	config clientgo.Config
	// shutdown is when the elector's context ends.
	shutdown time.Duration
	// faults and meddling are the chances of each for a request.
	faults, meddling float64

	start  time.Time
	stores []*store.Kube
	log    []entry
	// gate has the times at which the WriteGate opened and shut, in turn.
	gate []time.Duration
}

// entry is something that the elector did.
type entry struct {
	At   time.Duration
	What string
}

func newAPI(seed uint64, kind string) *api {
	r := rand.New(rand.NewPCG(seed, 1))
	a := &api{random: r, start: time.Now(), faults: pick(r, 0, 0.1, 0.4), meddling: pick(r, 0.02, 0.1, 0.4)}
	for _, member := range []kuberecord.Kind{kuberecord.ConfigMap, kuberecord.Lease} {
		if strings.Contains(kind, strings.ToLower(string(member))) {
			a.stores = append(a.stores, store.NewKube(member, func(*driver.Observation) {}))
		}
	}
	// No period divides a deadline, or the real elector's select would toss a coin.
	a.config = clientgo.Config{
		Identity: identity, Members: len(a.stores), ConfigMap: strings.HasPrefix(kind, "configmaps"), Recovery: kind == gated,
		ReleaseOnCancel: r.IntN(3) > 0,
		Timings: pick(r,
			timing.Timings{LeaseDuration: 15 * time.Second, RenewDeadline: 10*time.Second + 1, RetryPeriod: 2 * time.Second},
			timing.Timings{LeaseDuration: 2900 * time.Millisecond, RenewDeadline: 2*time.Second + 1, RetryPeriod: 300 * time.Millisecond}),
	}
	a.shutdown = a.upTo(5 * a.config.LeaseDuration)
	if r.IntN(2) == 0 {
		a.meddle()
	}
	return a
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (a *api) upTo(limit time.Duration) time.Duration {
	return time.Duration(1 + a.random.Int64N(int64(limit)))
}

func (a *api) now() time.Duration { return time.Since(a.start) }

func (a *api) note(format string, args ...any) {
	a.log = append(a.log, entry{a.now(), fmt.Sprintf(format, args...)})
}

func (a *api) SetGate(open bool) {
	if isOpen := len(a.gate)%2 == 1; open != isOpen {
		a.gate = append(a.gate, a.now())
	}
}

// meddle is what others do to the lock.
func (a *api) meddle() {
	stores, r := a.stores, a.random
	if r.IntN(2) == 0 {
		stores = []*store.Kube{pick(r, stores...)}
	}
	action := r.IntN(16)
	record := clientgo.Record{
		Holder: pick(r, "rival", "rival", "", identity), Seconds: pick(r, 1, 3, 15, 40),
		Acquired: a.start, Renewed: time.Now(), Transitions: r.IntN(2),
	}
	for _, s := range stores {
		switch {
		case action == 0:
			s.Delete()
		case action == 1:
			s.Garble("garbage")
		case action < 5:
			s.Edit()
		case action < 9:
			claim := driver.Claim{Holder: "native_1f", Duration: 2 * time.Second, Period: time.Minute, Acquired: a.start}
			_, _ = s.Write(machine.Acquire, s.Get(), &driver.Write{Claim: claim, Seq: 1, Time: time.Now()})
		default:
			s.Overwrite(record)
		}
	}
}

var errFailed = errors.New("the server failed")

func (a *api) call(ctx context.Context, request clientgo.Request) (clientgo.Object, error) {
	if err := ctx.Err(); err != nil {
		return clientgo.Object{}, err
	}
	o := request.Object
	if request.Verb == clientgo.Get {
		a.note("get %d", request.Member)
	} else {
		a.note("%s %d version=%d holder=%q seconds=%d acquired=%d renewed=%d transitions=%d",
			request.Verb, request.Member, o.Version, o.Holder, o.Seconds, o.Acquired.Unix(), o.Renewed.Unix(), o.Transitions)
	}
	if a.random.Float64() < a.meddling {
		a.meddle()
	}
	latency, fault := a.upTo(a.config.RetryPeriod/20), ""
	if a.random.Float64() < a.faults {
		fault = pick(a.random, "refused", "refused", "reply lost", "slow", "slow", "very slow")
	}
	answer, err := clientgo.Object{}, errFailed
	if fault != "refused" {
		answer, err = a.stores[request.Member].Serve(&request)
	}
	switch fault {
	case "reply lost":
		answer, err = clientgo.Object{}, errFailed
	case "slow":
		latency = a.upTo(2 * a.config.RetryPeriod)
	case "very slow":
		latency = a.upTo(2 * a.config.LeaseDuration)
	}
	if !sleep(ctx, latency) {
		return clientgo.Object{}, ctx.Err()
	}
	return answer, err
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
