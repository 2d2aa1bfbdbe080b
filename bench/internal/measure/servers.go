package measure

import (
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Servers are a kube-apiserver and an etcd other than its own, started on first
// use. The zero value is ready; the caller must Close it.
type Servers struct {
	once sync.Once
	err  error
	kube *testenv.Kube
	etcd *testenv.Etcd
}

func (s *Servers) start() error {
	s.once.Do(func() {
		if s.etcd, s.err = testenv.StartEtcd(testenv.EtcdOptions{}); s.err == nil {
			s.kube, s.err = testenv.StartKube(testenv.KubeOptions{})
		}
	})
	return s.err
}

// Close stops the servers.
func (s *Servers) Close() {
	if s.kube != nil {
		s.kube.Close()
	}
	if s.etcd != nil {
		s.etcd.Close()
	}
}

func (s *Servers) address(c Contender) string {
	if c.Backend == Etcd {
		return s.etcd.Members[0].Addr
	}
	return s.kube.Addr
}

// tenant is a namespace, with a user for each of the two Roles.
type tenant struct {
	namespace   string
	full, basic *testenv.User
	locks       atomic.Int64
}

func (s *Servers) newTenant() (t *tenant, err error) {
	if err := s.start(); err != nil {
		return nil, err
	}
	t = new(tenant)
	if t.namespace, err = s.kube.Namespace(); err != nil {
		return nil, err
	}
	user := func(verbs []string) (*testenv.User, error) {
		return s.kube.User(t.namespace, testenv.Rules{"leases": verbs, "configmaps": verbs})
	}
	if t.full, err = user(testenv.AllVerbs); err != nil {
		return nil, err
	}
	t.basic, err = user(testenv.MinimalVerbs)
	return t, err
}

func (t *tenant) credentials(c Contender) *rest.Config {
	if c.Ours() && !c.Basic {
		return t.full.Config()
	}
	return t.basic.Config()
}

// via returns the way for c to its server at addr.
func (t *tenant) via(c Contender, addr string) worker.Config {
	if c.Backend == Etcd {
		return worker.Config{Endpoints: []string{addr}}
	}
	return worker.Config{Kube: fleet.Kube(testenv.Via(t.credentials(c), addr))}
}

func (t *tenant) newLock(c Contender) (locks []worker.Lock) {
	// etcd has no namespaces.
	name := fmt.Sprint(t.namespace, "-lock-", t.locks.Add(1))
	for _, kind := range c.Backend.kinds() {
		locks = append(locks, worker.Lock{Kind: kind, Namespace: t.namespace, Name: name})
	}
	return locks
}
