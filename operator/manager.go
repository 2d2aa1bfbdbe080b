package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/metrics"
	"github.com/leasehold/leasehold/election/shards"
)

// leadPost is the post of everything that isn't sharded. As a shard it stays put when replicas
// join, since an owner gives away its highest.
const leadPost = 0

// electedManager is a stock manager with its own election turned off.
type electedManager struct {
	manager.Manager
	settings
	// name labels the metrics, of which there are none unless electing.
	name     string
	electing bool
	elector  *election.Elector
	posts    []post

	// aborted ends when the process has to exit at once, for its cause.
	aborted context.Context
	abort   context.CancelCauseFunc

	mu          sync.Mutex
	started     bool
	elected     chan struct{}
	controllers []*gatedReconciler
	// group replaces the elector if it is set, which it is only before Start.
	group *shards.Group
	// mortal says why gated controllers can't carry the manager through a loss, if they can't.
	mortal string
}

// NewManager is ctrl.NewManager with leasehold's election. It takes the lock, its kind and
// the timings from options, so that it shares an election with stock replicas.
//
// At shutdown the lock is released as soon as the runnables that need it have returned, and
// never before, whatever LeaderElectionReleaseOnCancel and GracefulShutdownTimeout say.
//
// A loss ends Start at once, with an error that wraps election.ErrLost, and the process must
// then exit. The exception is a manager that leads only gated and sharded controllers, and
// whose Elected hasn't been called.
func NewManager(restConfig *rest.Config, options manager.Options, extra ...Option) (manager.Manager, error) {
	s, err := resolve(restConfig, &options, extra)
	if err != nil {
		return nil, fmt.Errorf("operator: %w", err)
	}
	if s.config.Logger == nil {
		logger := options.Logger
		if logger.GetSink() == nil {
			logger = log.Log
		}
		s.config.Logger = slog.New(logr.ToSlogHandler(logger.WithName("election")))
	}
	m := &electedManager{
		settings: s, name: options.LeaderElectionID, electing: options.LeaderElection,
		posts: newPosts(1), elected: make(chan struct{}),
	}
	if m.electing {
		m.posts = newPosts(cmp.Or(s.shards, defaultShards))
	}
	m.aborted, m.abort = context.WithCancelCause(context.Background())
	// First, since a stock manager opens listeners that only its Start closes.
	if m.elector, err = election.New(s.lock, s.config); err != nil {
		return nil, fmt.Errorf("operator: %w", err)
	}
	if s.shards != 0 {
		if err := m.useShards(); err != nil {
			return nil, err
		}
	}

	restConfig = rest.CopyConfig(restConfig)
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return stepTransport{next} })
	options.LeaderElection = false
	if m.Manager, err = manager.New(restConfig, options); err != nil {
		return nil, err
	}
	return m, nil
}

// Start doesn't wait for a graceful shutdown after a loss, as somebody else may lead by then.
func (m *electedManager) Start(ctx context.Context) error {
	m.mu.Lock()
	again := m.started
	m.started = true
	m.mu.Unlock()
	if again {
		return errors.New("operator: the manager was started already; make another with NewManager")
	}
	if m.electing {
		check, collector := m.elector.Check, metrics.NewCollector(m.elector, m.name)
		if m.group != nil {
			check, collector = m.group.Check, metrics.NewGroupCollector(m.group, m.name)
		}
		if err := m.AddHealthzCheck(m.elector.Name(), check); err != nil {
			return err
		}
		// Tests often run namesakes in one process, which has one registry.
		if err := crmetrics.Registry.Register(collector); err != nil {
			m.config.Logger.Warn("the election's metrics are not exported", "error", err)
		} else {
			defer crmetrics.Registry.Unregister(collector)
		}
	}
	// As a runnable, the election starts after the caches and servers, and stops before them.
	if err := m.Manager.Add(manager.RunnableFunc(m.campaign)); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopped := make(chan error, 1)
	go func() { stopped <- m.Manager.Start(ctx) }()
	select {
	case err := <-stopped:
		if lost := context.Cause(m.aborted); lost != nil {
			return errors.Join(lost, err)
		}
		return err
	case <-m.aborted.Done():
		return context.Cause(m.aborted)
	}
}

// Elected makes a loss fatal: what the caller starts on it can be stopped in no other way.
func (m *electedManager) Elected() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mortal = "Elected was called, and what waited for it can't be stopped"
	return m.elected
}
