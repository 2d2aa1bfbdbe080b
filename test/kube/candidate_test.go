package kube_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election"
)

var (
	// steady has a window that a busy machine can't use up, and quick renewals.
	steady = election.Config{LeaseDuration: 60 * time.Second, RenewDeadline: 40 * time.Second, RetryPeriod: 200 * time.Millisecond}
	// brief is for tests that wait a lease out. Its window is 5.2 s.
	brief = election.Config{LeaseDuration: 6 * time.Second, RenewDeadline: 5 * time.Second, RetryPeriod: 200 * time.Millisecond}
)

// candidate runs an elector whose work lasts as long as it may.
type candidate struct {
	*election.Elector
	t     *testing.T
	terms chan *election.Term
	stop  func()

	mu  sync.Mutex
	log strings.Builder
}

func campaign(t *testing.T, lock election.Lock, identity string, config election.Config) *candidate {
	c := &candidate{t: t, terms: make(chan *election.Term, 100)}
	config.Identity, config.Logger, config.NoProofOfDeath = identity, slog.New(slog.NewTextHandler(c, nil)), true
	var err error
	c.Elector, err = election.New(lock, config)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error)
	go func() {
		result <- c.Run(ctx, func(ctx context.Context, term *election.Term) error {
			c.terms <- term
			<-ctx.Done()
			return nil
		})
	}()
	c.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-result)
	})
	t.Cleanup(func() {
		if c.stop(); t.Failed() {
			t.Logf("log of %s:\n%s", identity, c.logged())
		}
	})
	return c
}

func (c *candidate) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(line)
}

func (c *candidate) logged() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.String()
}

func (c *candidate) awaitLog(text string) {
	c.t.Helper()
	eventually(c.t, "the log says "+text, func() bool { return strings.Contains(c.logged(), text) })
}

func (c *candidate) awaitTerm() *election.Term {
	c.t.Helper()
	select {
	case term := <-c.terms:
		return term
	case <-time.After(patience):
		require.FailNow(c.t, "no term began")
		return nil
	}
}

// keeps requires that term lasts through n more renewals.
func (c *candidate) keeps(term *election.Term, n uint64) {
	c.t.Helper()
	goal := c.Stats().Renewals.Count + n
	eventually(c.t, "renewals succeed", func() bool { return c.Stats().Renewals.Count >= goal || !term.Valid() })
	require.True(c.t, term.Valid(), "the term was lost: %v", context.Cause(term.Context()))
}

func (c *candidate) awaitLeader(identity string) {
	c.t.Helper()
	eventually(c.t, identity+" is seen to lead", func() bool { return c.Status().Leader == identity })
}
