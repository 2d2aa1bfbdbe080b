package etcd_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/election"
)

var (
	// brisk is for tests that wait out a lease.
	brisk = election.Config{LeaseDuration: 4 * time.Second, RenewDeadline: 3 * time.Second, RetryPeriod: 250 * time.Millisecond}
	// roomy is for tests that must keep a term, however busy the machine.
	roomy = election.Config{LeaseDuration: 30 * time.Second, RenewDeadline: 20 * time.Second, RetryPeriod: 500 * time.Millisecond}
)

// race runs candidates for one lock, and fails the test if two terms are ever
// valid at once or a token doesn't rise.
type race struct {
	*site
	timings election.Config
	mu      sync.Mutex
	terms   []*term
}

type term struct {
	*election.Term
	of    *candidate
	began time.Time
}

type candidate struct {
	*election.Elector
	// stop shuts it down and waits for Run to return.
	stop func()
	log  logBuffer
}

func (s *site) race(timings election.Config) *race { return &race{site: s, timings: timings} }

func (r *race) enter(identity string, config clientv3.Config) *candidate {
	c, settings := &candidate{}, r.timings
	settings.Identity, settings.NoProofOfDeath, settings.Logger = identity, true, slog.New(slog.NewTextHandler(&c.log, nil))
	var err error
	c.Elector, err = election.New(r.lock(config), settings)
	require.NoError(r, err)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		assert.NoError(r, c.Run(ctx, func(ctx context.Context, t *election.Term) error {
			r.begin(&term{t, c, time.Now()})
			<-ctx.Done()
			return nil
		}))
	})
	r.Cleanup(func() {
		if c.stop(); r.Failed() {
			r.Logf("the log of %s:\n%s", identity, c.log.String())
		}
	})
	return c
}

func (r *race) begin(next *term) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, earlier := range r.terms {
		assert.False(r, earlier.Valid(), "two leaders")
		assert.Greater(r, next.Token(), earlier.Token())
	}
	r.terms = append(r.terms, next)
}

func (r *race) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.terms)
}

// term waits for the nth term.
func (r *race) term(n int) *term {
	r.Helper()
	r.until("a term begins", func() bool { return r.count() >= n })
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.terms[n-1]
}

// standby enters a candidate and waits until it knows the leader.
func (r *race) standby(identity string, config clientv3.Config) *candidate {
	r.Helper()
	c := r.enter(identity, config)
	r.until("the standby sees the leader", func() bool { return c.Status().Leader != "" })
	return c
}

// keeps requires that t lasts until a renewal sent at least d from now is confirmed.
func (r *race) keeps(t *term, d time.Duration) {
	r.Helper()
	goal := time.Now().Add(d + r.timings.RenewDeadline + r.timings.RetryPeriod)
	r.until("the term is extended", func() bool {
		require.True(r, t.Valid(), "the term was lost: %v", context.Cause(t.Context()))
		return time.Now().Add(t.Left()).After(goal)
	})
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (c *candidate) logged(text string) func() bool {
	return func() bool { return strings.Contains(c.log.String(), text) }
}
