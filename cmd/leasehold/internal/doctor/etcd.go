package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/printable"
)

// endpoint is the answer of one of etcd's addresses.
type endpoint struct {
	address string
	reader  *survey.Reader
}

func (e *exam) examineEtcd(ctx context.Context) {
	endpoints := survey.Each(e.Etcd.Endpoints, func(address string) endpoint {
		return endpoint{address, survey.Dial(ctx, e.At(address), e.Settings)}
	})
	working := slices.DeleteFunc(slices.Clone(endpoints), func(p endpoint) bool { return p.reader.Err != nil })
	e.reader = append(working, endpoints[0])[0].reader
	for _, p := range endpoints {
		e.checkEndpoint(p, len(working) > 0)
		if p.reader != e.reader {
			p.reader.Close()
		}
	}
	if len(working) == 0 {
		return
	}

	var checks sync.WaitGroup
	var writeErr, watchErr, guardErr error
	var latency time.Duration
	var clusters []uint64
	checks.Go(func() { _, writeErr = survey.Within(ctx, e.Timeout, e.tryWrite) })
	checks.Go(func() { _, watchErr = survey.Within(ctx, e.Timeout, e.tryWatch) })
	checks.Go(func() { _, guardErr = survey.Within(ctx, e.Timeout, e.tryGuard) })
	checks.Go(func() { latency = e.measure(ctx) })
	if len(working) > 1 {
		clusters = survey.Each(working, func(p endpoint) uint64 { return e.clusterAt(ctx, p.address) })
	}
	checks.Wait()

	e.checkOneCluster(working, clusters)
	switch {
	case survey.IsDenied(writeErr):
		e.find(Fault, "permissions", errorText(writeErr), e.grant())
	case !errors.Is(writeErr, driver.ErrConflict):
		e.find(Fault, "permissions", fmt.Sprintf("a trial write failed: %s", printable.Text(fmt.Sprint(writeErr))), "check etcdctl alarm list and etcdctl endpoint health")
	case watchErr != nil:
		e.find(Advice, "permissions", "it can't be watched, so "+e.costOfPolling()+": "+errorText(watchErr), e.grant())
	case errors.Is(guardErr, rpctypes.ErrPermissionDenied):
		e.find(Advice, "permissions", errorText(guardErr), "for a ROLE of this user, run: "+e.permission("", "readwrite", "/leasehold"))
	default:
		e.pass("permissions", "may read, write and watch")
	}
	e.checkLatency(latency, true)
}

func (e *exam) checkEndpoint(p endpoint, othersWork bool) {
	level, address, err := Fault, printable.Text(p.address), p.reader.Err
	if othersWork {
		level = Advice
	}
	switch {
	case err == nil:
		e.pass("connection", "%s answers", address)
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		e.find(level, "permissions", errorText(err), e.grant())
	case survey.IsDenied(err):
		e.find(level, "credentials", address+" turns the login away: "+errorText(err), "correct --user and $ETCDCTL_PASSWORD, or --cert")
	default:
		e.find(level, "connection", address+" can't be read: "+errorText(err),
			"check that the member is up and has a quorum, and that --endpoints, --cacert, --cert and --key are right")
	}
}

// tryWrite releases a claim that nobody has. etcd checks the permissions and its
// space alarm before it finds that the condition fails, and then writes nothing.
func (e *exam) tryWrite(ctx context.Context) (driver.Observation, error) {
	return e.reader.Release(ctx, driver.Observation{}, driver.Write{Claim: trialClaim(), Seq: 1})
}

// tryGuard asks for the key that keeps the concurrency package waiting.
func (e *exam) tryGuard(ctx context.Context) (struct{}, error) {
	return struct{}{}, e.reader.Conn.(interface{ CheckGuard(context.Context) error }).CheckGuard(ctx)
}

func (e *exam) tryWatch(ctx context.Context) (seen bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = e.reader.Conn.(driver.Watcher).Watch(ctx, func(driver.Observation) {
		seen = true
		cancel()
	})
	if seen {
		return true, nil
	}
	return false, err
}

// clusterAt is the id of the cluster behind an address, or zero if it doesn't tell.
func (e *exam) clusterAt(ctx context.Context, address string) uint64 {
	id, _ := survey.Within(ctx, e.Timeout, func(ctx context.Context) (uint64, error) {
		config := *e.Etcd
		config.Context, config.Endpoints = ctx, []string{address}
		client, err := clientv3.New(config)
		if err != nil {
			return 0, err
		}
		defer client.Close()
		reply, err := client.Get(ctx, e.Spec.Name+"/", clientv3.WithSerializable(), clientv3.WithCountOnly())
		if err != nil {
			return 0, err
		}
		return reply.Header.ClusterId, nil
	})
	return id
}

func (e *exam) checkOneCluster(endpoints []endpoint, clusters []uint64) {
	first := slices.IndexFunc(clusters, func(id uint64) bool { return id != 0 })
	if other := slices.IndexFunc(clusters, func(id uint64) bool { return id != 0 && id != clusters[first] }); other >= 0 {
		e.find(Fault, "connection", fmt.Sprintf("%s and %s belong to different clusters, each of which would elect a leader",
			printable.Text(endpoints[first].address), printable.Text(endpoints[other].address)), "list the members of one cluster in --endpoints")
	}
}

func (e *exam) grant() string {
	return "for a ROLE of this user, run: " + strings.Join([]string{
		e.permission("--prefix ", "readwrite", "."), e.permission("--prefix ", "read", "/"), e.permission("", "readwrite", "/leasehold"),
	}, " && ")
}

func (e *exam) permission(flag, access, suffix string) string {
	return fmt.Sprintf("etcdctl role grant-permission %s-- ROLE %s '%s'", flag, access, strings.ReplaceAll(e.Spec.Name+suffix, "'", `'\''`))
}
