package postgres_test

import (
	"context"
	"log"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// patience bounds every wait. It is no measure of speed.
const patience = time.Minute

var server, bouncer *testenv.Postgres

func TestMain(m *testing.M) {
	if !testenv.Short() {
		var err error
		if server, err = testenv.StartPostgres("autovacuum=off"); err != nil {
			log.Panic(err)
		}
		defer server.Close()
		if bouncer, err = server.StartBouncer(); err != nil {
			log.Panic(err)
		}
		defer bouncer.Close()
	}
	m.Run()
}

// tenant is a role with a schema of its own, and the lock "x" there.
type tenant struct {
	*testing.T
	on   *testenv.Postgres
	role string
}

func newTenant(t *testing.T) tenant {
	testenv.NeedsServers(t)
	t.Parallel()
	return tenantOn(t, server)
}

func tenantOn(t *testing.T, on *testenv.Postgres) tenant {
	role, err := on.Role(t.Context())
	require.NoError(t, err)
	return tenant{t, on, role}
}

func (t tenant) url() string { return t.on.URL(t.role) }

func (t tenant) exec(sql string) (string, error) {
	return t.on.Exec(t.Context(), "SET search_path = "+t.role+"; "+sql)
}

func (t tenant) must(sql string) string {
	t.Helper()
	rows, err := t.exec(sql)
	require.NoError(t, err)
	return rows
}

func (t tenant) disconnect() string {
	return "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '" + t.role + "'"
}

func (t tenant) lock(url string) *postgres.Lock {
	lock, err := postgres.New(url, "x")
	require.NoError(t, err)
	return lock
}

func (t tenant) dial(url string) driver.Conn {
	conn := t.lock(url).Stores()[0].Dial(false)
	t.Cleanup(conn.Close)
	return conn
}

// take replaces whatever is there.
func (t tenant) take(conn driver.Conn, token uint64) (driver.Observation, error) {
	basis, err := conn.Get(t.Context())
	if err != nil {
		return basis, err
	}
	return conn.Acquire(t.Context(), basis, claim(token, 1))
}

func claim(token, seq uint64) driver.Write {
	return driver.Write{Claim: driver.Claim{Holder: "billing-0_9f86d081884c7d65", Token: token, Duration: 15 * time.Second}, Seq: seq, Time: time.Now()}
}

// candidate campaigns until stop, or the end of the test.
type candidate struct {
	t     *testing.T
	terms chan *election.Term
	stop  context.CancelFunc
}

func (t tenant) campaign(url string, lease time.Duration) candidate {
	elector, err := election.New(t.lock(url), election.Config{
		LeaseDuration: lease, NoProofOfDeath: true, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	c, done := candidate{t.T, make(chan *election.Term, 100), stop}, make(chan error, 1)
	go func() {
		done <- elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
			c.terms <- term
			<-ctx.Done()
			return nil
		})
	}()
	t.Cleanup(func() { <-done })
	return c
}

func (c candidate) leads() *election.Term {
	c.t.Helper()
	select {
	case term := <-c.terms:
		return term
	case <-time.After(patience):
		c.t.Fatal("no term began")
		return nil
	}
}

// renews waits for two more writes.
func (t tenant) renews() {
	t.Helper()
	conn, revisions := t.dial(t.url()), map[uint64]bool{}
	require.Eventually(t, func() bool {
		if seen, err := conn.Get(t.Context()); err == nil {
			revisions[seen.Revision] = true
		}
		return len(revisions) > 2
	}, patience, 50*time.Millisecond)
}
