package postgres_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

var figures = os.Getenv("LEASEHOLD_FIGURES") != ""

func ownServer(t *testing.T, settings ...string) tenant {
	testenv.NeedsServers(t)
	t.Parallel()
	own, err := testenv.StartPostgres(settings...)
	require.NoError(t, err)
	t.Cleanup(own.Close)
	return tenantOn(t, own)
}

// With a lease of an hour, nothing polls in time.
func TestReleaseWakesAListeningStandby(t *testing.T) {
	var db tenant
	handovers := 1
	if figures {
		db, handovers = ownServer(t, "fsync=on"), 41
	} else {
		db = newTenant(t)
	}
	leader := db.campaign(db.url(), time.Hour)
	leader.leads()
	var gaps []time.Duration
	for range handovers {
		standby := db.campaign(db.url(), time.Hour)
		time.Sleep(300 * time.Millisecond)
		require.Empty(t, standby.terms)
		stopped := time.Now()
		leader.stop()
		standby.leads()
		leader, gaps = standby, append(gaps, time.Since(stopped))
	}
	slices.Sort(gaps)
	t.Logf("handovers: median %s, longest %s", gaps[len(gaps)/2], gaps[len(gaps)-1])
}

func TestStandbyPollsThroughPgBouncerAndLeavesNoListener(t *testing.T) {
	db := newTenant(t)
	leader := db.campaign(bouncer.URL(db.role), 15*time.Second)
	leader.leads()
	standby := db.campaign(bouncer.URL(db.role), 15*time.Second)
	db.renews()
	leader.stop()
	standby.leads()
	for range 2 { // Each takes one of the pool's two connections.
		var channels int
		require.NoError(t, db.begin(bouncer.URL(db.role), "READ COMMITTED").QueryRow(t.Context(), "SELECT count(*) FROM pg_listening_channels()").Scan(&channels))
		require.Zero(t, channels)
	}
}

func TestTermOutlastsConnectionKillers(t *testing.T) {
	db := newTenant(t)
	db.must("ALTER ROLE " + db.role + " SET idle_session_timeout = '500ms'")
	term := db.campaign(db.url(), 15*time.Second).leads()
	db.renews()
	db.must(db.disconnect())
	db.renews()
	require.True(t, term.Valid())
}

func TestTermOutlastsARestartAndACrash(t *testing.T) {
	db := ownServer(t, "synchronous_commit=off", "wal_writer_delay=10s")
	term := db.campaign(db.url()+"&application_name=leader", 40*time.Second).leads()
	// The crash comes first, while a claim that wasn't flushed would still be in memory.
	for _, stop := range []func(){db.on.Kill, db.on.Stop} {
		stop()
		require.NoError(t, db.on.Start())
		require.Equal(t, "1", db.must("SELECT count(*) FROM leasehold_locks"))
	}
	db.renews()
	require.True(t, term.Valid())
}

func TestFailoverThatLosesWritesIsARestore(t *testing.T) {
	db := ownServer(t)
	primary, lease := db.on, 6*time.Second
	first := db.campaign(db.url(), lease)
	term := first.leads()
	first.stop()
	<-term.Context().Done()
	require.Eventually(t, func() bool { return db.must("SELECT term FROM leasehold_locks") == "0" }, patience, 50*time.Millisecond)
	replica, err := primary.StartStandby()
	require.NoError(t, err)
	t.Cleanup(replica.Close)

	_, err = db.dial(replica.URL(db.role)).Get(t.Context())
	require.ErrorContains(t, err, "read-only standby")

	// The replica keeps the released lock, and misses the next term, whose leader is then cut off.
	_, err = replica.Exec(t.Context(), "ALTER SYSTEM SET primary_conninfo = ''")
	require.NoError(t, err)
	replica.Stop()
	require.NoError(t, replica.Start())
	wire, err := relay.NewTCP(primary.Addr)
	require.NoError(t, err)
	t.Cleanup(wire.Close)
	term = db.campaign(testenv.PostgresURL(wire.Addr(), db.role), lease).leads()
	standby := db.campaign(testenv.PostgresURL(replica.Addr+","+primary.Addr, db.role), lease)
	db.renews()

	wire.Cut()
	_, err = replica.Exec(t.Context(), "SELECT pg_promote()")
	require.NoError(t, err)
	primary.Kill()
	next := standby.leads()
	require.False(t, term.Valid())
	require.Greater(t, next.Token(), term.Token())
}
