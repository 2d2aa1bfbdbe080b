package operator

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/timing"
)

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Option is an option of NewManager.
type Option func(*settings) error

type settings struct {
	lock   election.Lock
	config election.Config
	// shards is zero unless WithShards was given.
	shards int
}

// WithLock elects on lock, in place of the one that the manager's options name.
// LeaderElection still turns the election on and off.
func WithLock(lock election.Lock) Option {
	return func(s *settings) error {
		if lock == nil {
			return errors.New("the lock is nil; make it with a backend such as lease.New, and check the error")
		}
		s.lock = lock
		return nil
	}
}

// WithConfig configures the candidate. The timings and the logger that config leaves
// unset come from the manager's options.
func WithConfig(config election.Config) Option {
	return func(s *settings) error {
		s.config = config
		return nil
	}
}

func resolve(restConfig *rest.Config, options *manager.Options, extra []Option) (s settings, err error) {
	if restConfig == nil {
		return s, errors.New("the *rest.Config is nil; get one from ctrl.GetConfig")
	}
	for _, option := range extra {
		if option == nil {
			return s, errors.New("an option is nil; leave it out")
		}
		if err := option(&s); err != nil {
			return s, err
		}
	}
	if !options.LeaderElection {
		return settings{lock: election.AlwaysLead(), config: election.Config{Logger: s.config.Logger}}, nil
	}
	s.takeTimings(options)
	if s.lock == nil {
		s.lock, err = lockOf(cmp.Or(options.LeaderElectionConfig, restConfig), options)
	}
	return s, err
}

func (s *settings) takeTimings(options *manager.Options) {
	c := &s.config
	// controller-runtime defaults each timing on its own, and its replicas may share the
	// election. A Config keeps the proportions instead.
	var defaults timing.Timings
	if cmp.Or(c.LeaseDuration, c.RenewDeadline, c.RetryPeriod) == 0 {
		defaults = timing.Default
	}
	c.LeaseDuration = cmp.Or(c.LeaseDuration, ptr.Deref(options.LeaseDuration, defaults.LeaseDuration))
	c.RenewDeadline = cmp.Or(c.RenewDeadline, ptr.Deref(options.RenewDeadline, defaults.RenewDeadline))
	c.RetryPeriod = cmp.Or(c.RetryPeriod, ptr.Deref(options.RetryPeriod, defaults.RetryPeriod))
}

// lockOf returns the lock that a stock manager would take.
func lockOf(restConfig *rest.Config, options *manager.Options) (election.Lock, error) {
	name, namespace := options.LeaderElectionID, options.LeaderElectionNamespace
	switch {
	case options.LeaderElectionResourceLockInterface != nil:
		return nil, errors.New("LeaderElectionResourceLockInterface works only with client-go's elector; pass the same lock with WithLock")
	case name == "":
		return nil, errors.New("LeaderElectionID is empty; set it to the name of the lock, or pass WithLock")
	case namespace == "":
		// The backends would prefer POD_NAMESPACE, which a stock replica ignores.
		own, err := os.ReadFile(namespaceFile)
		if err != nil {
			return nil, fmt.Errorf("LeaderElectionNamespace is empty, and this doesn't seem to be a pod (%w); set it", err)
		}
		namespace = strings.TrimSpace(string(own))
	}
	extras := []lease.Option{lease.WithLabels(options.LeaderElectionLabels), lease.WithEvents()}
	switch kind := options.LeaderElectionResourceLock; kind {
	case "", "leases":
		return lease.New(restConfig, namespace, name, extras...)
	case "configmaps":
		return configmap.New(restConfig, namespace, name, extras...)
	case "configmapsleases":
		first, err := configmap.New(restConfig, namespace, name, extras...)
		if err != nil {
			return nil, err
		}
		second, err := lease.New(restConfig, namespace, name, extras...)
		if err != nil {
			return nil, err
		}
		return multi.New(first, second)
	default:
		return nil, fmt.Errorf("LeaderElectionResourceLock (%q) must be leases, configmapsleases or configmaps; "+
			"from endpointsleases go to leases, and pass any other lock with WithLock", kind)
	}
}
