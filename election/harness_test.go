package election_test

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type work = func(context.Context, *election.Term) error

func untilCancelled(ctx context.Context, _ *election.Term) error {
	<-ctx.Done()
	return ctx.Err()
}

// pass lets fake time pass and everything settle.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// candidate is an elector that runs until the end of its test.
type candidate struct {
	*election.Elector
	log  *logBuffer
	stop context.CancelFunc

	mu     sync.Mutex
	terms  []*election.Term
	began  []time.Time
	done   bool
	result error
}

func start(t *testing.T, lock election.Lock, identity string, work work) *candidate {
	return startWith(t, lock, election.Config{Identity: identity}, (*election.Elector).Run, work)
}

func startWith(t *testing.T, lock election.Lock, cfg election.Config, run func(*election.Elector, context.Context, work) error, work work) *candidate {
	t.Helper()
	c := &candidate{log: &logBuffer{}}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(c.log, nil))
	}
	var err error
	c.Elector, err = election.New(lock, cfg)
	require.NoError(t, err)

	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	var running sync.WaitGroup
	running.Go(func() {
		err := run(c.Elector, ctx, func(ctx context.Context, term *election.Term) error {
			c.mu.Lock()
			c.terms, c.began = append(c.terms, term), append(c.began, time.Now())
			c.mu.Unlock()
			return work(ctx, term)
		})
		c.mu.Lock()
		defer c.mu.Unlock()
		c.done, c.result = true, err
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
	synctest.Wait()
	return c
}

func (c *candidate) termCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.terms)
}

// term is the newest term, and when its work began.
func (c *candidate) term(t *testing.T) (*election.Term, time.Time) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	require.NotEmpty(t, c.terms, "it never led:\n%s", c.log)
	return c.terms[len(c.terms)-1], c.began[len(c.terms)-1]
}

func (c *candidate) leads() bool { return c.Status().IsLeader() }

// ended requires that Run has returned, and gives its result.
func (c *candidate) ended(t *testing.T) error {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	require.True(t, c.done, "Run has not returned:\n%s", c.log)
	return c.result
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) count(text string) int { return strings.Count(b.String(), text) }

// trouble is what happens to one request on its way.
type trouble struct {
	before, after time.Duration
	// refuse fails the request unapplied, and lose fails it after it was applied.
	refuse, lose error
	// warning comes with a success.
	warning error
}

const forever = 1000 * time.Hour

// wire puts trouble between a candidate and a store, and counts what passes.
type wire struct {
	driver.Store

	mu               sync.Mutex
	trouble          func(op string, n int) trouble
	sent             map[string]int
	open, unanswered int
}

func newWire(lock election.Lock) *wire {
	store := lock.Stores()[0]
	return &wire{Store: store, sent: map[string]int{}}
}

func (w *wire) Stores() []driver.Store { return []driver.Store{w} }

// set decides the fate of the nth request of each kind from now on.
func (w *wire) set(decide func(op string, n int) trouble) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trouble = decide
	clear(w.sent)
}

func (w *wire) count(op string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch op {
	case "open":
		return w.open
	case "unanswered":
		return w.unanswered
	}
	return w.sent[op]
}

func (w *wire) Dial(fresh bool) driver.Conn {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open++
	return wireConn{w.Store.Dial(fresh), w}
}

type wireConn struct {
	driver.Conn
	*wire
}

func (c wireConn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open--
}

func (c wireConn) carry(ctx context.Context, op string, call func() (driver.Observation, error)) (driver.Observation, error) {
	c.mu.Lock()
	c.sent[op]++
	c.unanswered++
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unanswered--
	}()
	var fate trouble
	if c.trouble != nil {
		fate = c.trouble(op, c.sent[op])
	}
	c.mu.Unlock()

	delay := func(d time.Duration, err error) error {
		// In a bubble, Go 1.26's race detector can crash when several goroutines select on expired timers.
		if d == 0 {
			return cmp.Or(ctx.Err(), err)
		}
		select {
		case <-time.After(d):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := delay(fate.before, fate.refuse); err != nil {
		return driver.Observation{}, err
	}
	seen, err := call()
	if lost := delay(fate.after, fate.lose); lost != nil {
		return driver.Observation{}, lost
	}
	seen.Warning = fate.warning
	return seen, err
}

func (c wireConn) Get(ctx context.Context) (driver.Observation, error) {
	return c.carry(ctx, "get", func() (driver.Observation, error) { return c.Conn.Get(ctx) })
}

func (c wireConn) Acquire(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return c.carry(ctx, "acquire", func() (driver.Observation, error) { return c.Conn.Acquire(ctx, basis, w) })
}

func (c wireConn) Renew(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return c.carry(ctx, "renew", func() (driver.Observation, error) { return c.Conn.Renew(ctx, basis, w) })
}

func (c wireConn) Release(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return c.carry(ctx, "release", func() (driver.Observation, error) { return c.Conn.Release(ctx, basis, w) })
}

func (c wireConn) Request(ctx context.Context, basis driver.Observation, r *driver.Request) (driver.Observation, error) {
	return c.carry(ctx, "nominate", func() (driver.Observation, error) { return c.Conn.(driver.Requester).Request(ctx, basis, r) })
}

func (c wireConn) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	_, err := c.carry(ctx, "watch", func() (driver.Observation, error) {
		return driver.Observation{}, c.Conn.(driver.Watcher).Watch(ctx, deliver)
	})
	return err
}

// unwatched adds a refusal of every watch to decide.
func unwatched(decide func(op string, n int) trouble) func(string, int) trouble {
	return func(op string, n int) trouble {
		if op == "watch" {
			return trouble{refuse: &driver.DeniedError{Verb: "watch", Resource: "leases", Namespace: "shop", Optional: true}}
		}
		return decide(op, n)
	}
}

func (c wireConn) LookBack(ctx context.Context, claimed driver.Observation) (past driver.Past, err error) {
	_, err = c.carry(ctx, "lookback", func() (_ driver.Observation, err error) {
		past, err = c.Conn.(driver.Historian).LookBack(ctx, claimed)
		return claimed, err
	})
	return past, err
}
