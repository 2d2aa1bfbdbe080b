package measure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

const (
	// FewLeases is the least number that may share a watch of their namespace.
	FewLeases = 9
	// OthersPeriod is how often the other Leases are renewed, as nodes' are.
	OthersPeriod = 10 * time.Second
	// othersWriters share the other Leases between them.
	othersWriters = 8
)

// Traffic is what a process with FewLeases receives in steady state, in bytes a second.
// It comes from /proc, and is zero without it.
type Traffic struct {
	Contender      Contender
	Alone, Crowded float64
}

// AmongOthers contenders are in the section on a busy namespace.
func (c Contender) AmongOthers() bool { return c.Backend == Lease && c.Sharded() }

// AmongOthers leads a few Leases in a namespace of their own, and among the plan's Others.
func (r *Rig) AmongOthers(ctx context.Context) ([]*Traffic, error) {
	if err := r.eachOther(ctx, 0, func(name string) error {
		return r.kube.Do(http.MethodPost, testenv.Path("leases", r.namespace, ""), otherLease(name), nil)
	}); err != nil {
		return nil, err
	}
	renewing, stop := context.WithCancel(ctx)
	var renewals errgroup.Group
	renewals.Go(func() (err error) {
		for err == nil && renewing.Err() == nil {
			err = r.eachOther(renewing, OthersPeriod, func(name string) error {
				return r.kube.Do(http.MethodPatch, testenv.Path("leases", r.namespace, name), otherLease(name), nil)
			})
		}
		return err
	})

	var all []*Traffic
	jobs := r.jobs(ctx)
	for _, c := range r.Contenders {
		t := &Traffic{Contender: c}
		all = append(all, t)
		jobs.start(c, func(ctx context.Context) error { return r.received(ctx, r.tenant, c, &t.Crowded) })
		jobs.start(c, func(ctx context.Context) error {
			own, err := r.newTenant()
			if err != nil {
				return err
			}
			return r.received(ctx, own, c, &t.Alone)
		})
	}
	err := jobs.wait()
	stop()
	return all, errors.Join(err, renewals.Wait())
}

func otherLease(name string) map[string]map[string]string {
	return map[string]map[string]string{
		"metadata": {"name": name},
		"spec":     {"holderIdentity": name, "renewTime": time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")},
	}
}

// eachOther spreads the writes over period, as far as the server keeps up.
func (r *Rig) eachOther(ctx context.Context, period time.Duration, write func(name string) error) error {
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(othersWriters)
	began := time.Now()
	for i := 0; i < r.Others && ctx.Err() == nil; i++ {
		writers.Go(func() error { return write(fmt.Sprint("other-", i)) })
		proc.Sleep(ctx, time.Until(began.Add(period*time.Duration(i+1)/time.Duration(r.Others))))
	}
	return writers.Wait()
}

func (r *Rig) received(ctx context.Context, t *tenant, c Contender, perSecond *float64) error {
	cost := &Cost{Contender: c, Size: FewLeases}
	err := r.inProcessOf(ctx, t, cost, r.oneProcess)
	*perSecond = cost.ReceivedPerSecond
	return err
}
