package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// servers are an etcd cluster, the kube-apiserver on top of it, and PostgreSQL.
type servers struct {
	etcd      *testenv.Etcd
	kube      *testenv.Kube
	postgres  *testenv.Postgres
	namespace string
	user      *testenv.User
	// admission is how long the webhook takes over each write of a lock.
	admission   atomic.Int64
	stopWebhook func()
	kubeconfig  string

	// A server suffers one fault at a time, but several servers may at once.
	etcdBusy               [etcdMembers]sync.Mutex
	kubeBusy, postgresBusy sync.Mutex
}

func (s *servers) start() (err error) {
	if s.etcd, err = testenv.StartEtcd(testenv.EtcdOptions{Members: etcdMembers}); err != nil {
		return err
	}
	if s.kube, err = testenv.StartKube(testenv.KubeOptions{Etcd: s.etcd}); err != nil {
		return err
	}
	if s.postgres, err = testenv.StartPostgres(); err != nil {
		return err
	}
	if s.namespace, err = s.kube.Namespace(); err != nil {
		return err
	}
	if s.user, err = s.kube.User(s.namespace, testenv.Rules{"leases": testenv.AllVerbs, "configmaps": testenv.AllVerbs}); err != nil {
		return err
	}
	if s.kubeconfig, err = s.kube.Kubeconfig(s.user.Config(), s.namespace); err != nil {
		return err
	}
	s.stopWebhook, err = s.kube.StartWebhook(s.namespace, func(ctx context.Context) (int, string) {
		proc.Sleep(ctx, time.Duration(s.admission.Load()))
		return 0, ""
	})
	return err
}

func (s *servers) close() {
	if s.postgres != nil {
		s.postgres.Close()
	}
	if s.kube != nil {
		s.kube.Close()
	}
	if s.stopWebhook != nil {
		s.stopWebhook()
	}
	if s.etcd != nil {
		s.etcd.Close()
	}
}

type server interface {
	Start() error
	Stop()
	Kill()
	Pause() error
	Resume() error
}

// suffer injects a fault, and returns once it is healed.
func (s *servers) suffer(ctx context.Context, f fault) error {
	if f.kind == webhook {
		s.admission.Add(int64(f.lag))
		defer s.admission.Add(-int64(f.lag))
		proc.Sleep(ctx, f.lasts)
		return nil
	}
	if f.layer == kubeLayer {
		s.kubeBusy.Lock()
		defer s.kubeBusy.Unlock()
		return disturb(ctx, s.kube, f)
	}
	if f.layer == postgresLayer {
		s.postgresBusy.Lock()
		defer s.postgresBusy.Unlock()
		return disturb(ctx, s.postgres, f)
	}
	member := f.target
	if member == leader || f.kind == etcdMove {
		current, err := s.etcd.Leader()
		if err != nil {
			return err
		}
		member = slices.Index(s.etcd.Members, current)
	}
	if f.kind == etcdMove {
		member = (member + 1 + f.endpoint%(etcdMembers-1)) % etcdMembers
	}
	s.etcdBusy[member].Lock()
	defer s.etcdBusy[member].Unlock()
	if f.kind == etcdMove {
		return s.etcd.MoveLeader(s.etcd.Members[member])
	}
	return disturb(ctx, s.etcd.Members[member], f)
}

func (s *servers) delete(ctx context.Context, lock worker.Lock) error {
	if lock.Kind == worker.Postgres {
		_, err := s.postgres.Exec(ctx, "DELETE FROM leasehold_locks WHERE name = '"+lock.Name+"'")
		return err
	}
	if lock.Kind != worker.Etcd {
		return s.kube.Do(http.MethodDelete, testenv.Path(lock.Kind+"s", lock.Namespace, lock.Name), nil, nil)
	}
	client, err := clientv3.New(s.etcd.Config())
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.Delete(ctx, lock.Name+".", clientv3.WithPrefix())
	return err
}

func disturb(ctx context.Context, target server, f fault) error {
	switch f.kind {
	case etcdPause, kubePause:
		err := target.Pause()
		proc.Sleep(ctx, f.lasts)
		return errors.Join(err, target.Resume())
	case etcdStop, postgresStop:
		target.Stop()
	default:
		target.Kill()
	}
	proc.Sleep(ctx, f.lasts)
	if target.Start() == nil {
		return nil
	}
	// The API server gives up if etcd is away for much of its start, and counts on a supervisor.
	return target.Start()
}

// promptly is how soon all servers together must take a write to count as well.
// One that is slower, as on a starved machine, is still a fault.
const promptly = lease / 3

// probe writes through each server.
func (s *servers) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryBound(lease))
	defer cancel()
	for _, member := range s.etcd.Members {
		// A client that is kept would still be backing off from a restarted member.
		client, err := clientv3.New(s.etcd.Config(member.Addr))
		if err != nil {
			return err
		}
		_, err = client.Put(ctx, "probe", "")
		_ = client.Close()
		if err != nil {
			return fmt.Errorf("write to etcd at %s: %w", member.Addr, err)
		}
	}
	if _, err := s.postgres.Exec(ctx, "SELECT txid_current()"); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{"probe":"%d"}}}`, history.Now())
	return s.kube.Do(http.MethodPatch, "/api/v1/namespaces/"+s.namespace, json.RawMessage(patch), nil)
}

// watchHeal probes the servers until recovered says so, or until they have been
// well for so long that it should have.
func (s *servers) watchHeal(ctx context.Context, recovered func(heal) bool) (heal, error) {
	var h heal
	well := false
	for giveUp := history.Now() + patience; ctx.Err() == nil; proc.Sleep(ctx, lease/6) {
		asked := history.Now()
		err := s.probe(ctx)
		now := history.Now()
		if err == nil {
			h.at = cmp.Or(h.at, now)
			if now > asked+promptly {
				err = fmt.Errorf("they took %s to answer", now-asked)
			}
		}
		if err != nil || !well {
			h.steady = now
		}
		well = err == nil
		switch {
		case h.at != 0 && recovered(h), well && now > h.steady+recoveryBound(maxLease)+promptly:
			return h, nil
		case !well && now > giveUp:
			return h, fmt.Errorf("the servers were not well %s after the faults had ended: %w", patience, err)
		}
	}
	return h, ctx.Err()
}
