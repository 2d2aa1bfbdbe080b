package shards_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/election/shards"
)

type work = func(context.Context, int, *election.Term) error

func untilCancelled(ctx context.Context, _ int, _ *election.Term) error {
	<-ctx.Done()
	return ctx.Err()
}

// The default timings.
const (
	lease  = 15 * time.Second
	window = 12 * time.Second
)

// pass lets fake time pass and everything settle.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// crew is the replicas of one group. It fails the test if a shard ever has two valid
// terms or a token that doesn't rise, or if terms of two counts overlap.
type crew struct {
	t     *testing.T
	lock  *memory.Lock
	count int

	mu sync.Mutex
	// latest is by shard, and begun counts all terms.
	latest map[int]turn
	begun  int
}

type turn struct {
	owner *replica
	term  *election.Term
	began time.Time
}

func newCrew(t *testing.T, count int) *crew {
	return &crew{t: t, lock: memory.New("billing"), count: count, latest: map[int]turn{}}
}

// inBubble runs test in fake time.
func inBubble(t *testing.T, count int, test func(*testing.T, *crew)) {
	synctest.Test(t, func(t *testing.T) { test(t, newCrew(t, count)) })
}

type replica struct {
	*shards.Group
	client *memory.Lock
	log    logBuffer
	stop   context.CancelFunc
	done   chan struct{}
	result error
}

func (c *crew) join(identity string) *replica { return c.joinWith(identity, untilCancelled) }

func (c *crew) joinWith(identity string, work work) *replica {
	client := c.lock.Client()
	r := c.start(client, election.Config{Identity: identity, Address: identity + ":80"}, work)
	r.client = client
	pass(time.Second)
	return r
}

func (c *crew) start(lock election.Lock, cfg election.Config, work work) *replica {
	r := &replica{done: make(chan struct{})}
	cfg.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	var err error
	r.Group, err = shards.New(lock, c.count, cfg)
	require.NoError(c.t, err)
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	go func() {
		defer close(r.done)
		r.result = r.Run(ctx, func(ctx context.Context, shard int, term *election.Term) error {
			c.began(shard, turn{r, term, time.Now()})
			return work(ctx, shard, term)
		})
	}()
	c.t.Cleanup(func() {
		stop()
		if <-r.done; c.t.Failed() {
			c.t.Logf("%s: %+v\n%s", cfg.Identity, r.result, &r.log)
		}
	})
	return r
}

func (c *crew) began(shard int, next turn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, ok := c.latest[shard]; ok {
		assert.False(c.t, last.term.Valid(), "shard %d has two valid terms", shard)
		assert.Greater(c.t, next.term.Token(), last.term.Token(), "the token of shard %d", shard)
		for other := 0; last.owner.Count() != next.owner.Count() && other < last.owner.Count(); other++ {
			assert.Nil(c.t, last.owner.Term(other), "shard %d of the old count", other)
		}
	}
	c.latest[shard] = next
	c.begun++
}

// newTerms is the number begun since the last call.
func (c *crew) newTerms() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, c.begun = c.begun, 0
	return n
}

func (c *crew) turn(shard int) turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest[shard]
}

// spread is how many shards each replica works on, by the terms that its work was given.
func (c *crew) spread(replicas ...*replica) []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	owned := make([]int, len(replicas))
	for _, turn := range c.latest {
		if i := slices.Index(replicas, turn.owner); i >= 0 && turn.term.Valid() {
			owned[i]++
		}
	}
	return owned
}

func (c *crew) requireSpread(want []int, replicas ...*replica) {
	c.t.Helper()
	require.Equal(c.t, want, c.spread(replicas...))
}

// record reads the group's own.
func (c *crew) record() driver.Observation {
	seen, err := c.lock.Stores()[0].Dial(false).Get(c.t.Context())
	require.NoError(c.t, err)
	return seen
}

// overwrite stores record behind the group's back.
func (c *crew) overwrite(record driver.Record) {
	_, err := c.lock.Stores()[0].Dial(false).Acquire(c.t.Context(), c.record(), driver.Write{
		Claim: driver.Claim{Holder: record.Holder, Token: record.Token, Duration: record.Duration, MaxDuration: record.MaxDuration, Acquired: record.Acquired},
		Seq:   record.Seq, Time: record.Renewed, Data: record.Data,
	})
	require.NoError(c.t, err)
}

// ended requires that Run has returned, and gives its result.
func (r *replica) ended(t *testing.T) error {
	t.Helper()
	select {
	case <-r.done:
	default:
		require.Fail(t, "Run has not returned")
	}
	return r.result
}

func (r *replica) requests() (total uint64) {
	for _, n := range r.Stats().Requests {
		total += n
	}
	return total
}

type logBuffer struct {
	mu    sync.Mutex
	lines []string
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, string(line))
	return len(line), nil
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.lines, "")
}

func (b *logBuffer) count(text string) int { return strings.Count(b.String(), text) }

// seated is a lock whose seats are made by a function.
type seated struct {
	driver.Store
	sibling func(suffix string) (driver.Store, error)
}

func (s seated) Stores() []driver.Store                      { return []driver.Store{s} }
func (s seated) Sibling(suffix string) (driver.Store, error) { return s.sibling(suffix) }

func siblingsOf(lock *memory.Lock) func(string) (driver.Store, error) {
	return lock.Stores()[0].(driver.Family).Sibling
}
