package postgres_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/printable"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestOnlyANewLockIsVouchedFor(t *testing.T) {
	for _, removal := range []string{
		"DELETE FROM leasehold_locks", "TRUNCATE leasehold_locks", "DROP TABLE leasehold_locks",
		"TRUNCATE leasehold_locks, leasehold_history", "DROP TABLE leasehold_locks, leasehold_history, leasehold_fences",
	} {
		t.Run(removal, func(t *testing.T) {
			db := newTenant(t)
			conn := db.dial(db.url())
			vouched := func() bool {
				claimed, err := db.take(conn, 1)
				require.NoError(t, err)
				past, err := conn.(driver.Historian).LookBack(t.Context(), claimed)
				require.True(t, err == nil || errors.Is(err, errors.ErrUnsupported), err)
				return err == nil && !past.Used
			}
			require.True(t, vouched())
			db.must(removal)
			require.False(t, vouched())
		})
	}
}

func TestRoleThatMayNotMakeTheTablesIsToldTheSQL(t *testing.T) {
	db := newTenant(t)
	db.must("ALTER SCHEMA " + db.role + " OWNER TO " + testenv.PostgresAdmin + "; GRANT USAGE ON SCHEMA " + db.role + " TO " + db.role)
	conn := db.dial(db.url())
	_, err := db.take(conn, 1)
	denied, ok := errors.AsType[*driver.DeniedError](err)
	require.True(t, ok, err)
	_, sql, _ := strings.Cut(printable.Text(denied.Err.Error()), "administrator run: ")
	db.must(sql)
	_, err = db.take(conn, 1)
	require.NoError(t, err)

	db.must("REVOKE UPDATE ON leasehold_locks FROM " + db.role)
	_, err = db.take(conn, 2)
	require.ErrorContains(t, err, "GRANT SELECT, INSERT, UPDATE")

	db.must(postgres.SetupSQL(db.role) + postgres.SetupSQL(db.role))
	_, err = db.take(conn, 2)
	require.NoError(t, err)
	require.NoError(t, db.fenced(db.url(), "READ COMMITTED", 2).Commit(t.Context()))
}

func TestADayOfRenewalsDoesNotBloatTheTables(t *testing.T) {
	// Not in parallel: an open transaction of any test would keep old rows alive.
	testenv.NeedsServers(t)
	db := tenantOn(t, server)
	conn := db.dial(db.url())
	seen, err := db.take(conn, 1)
	require.NoError(t, err)
	renewals := uint64(2000)
	if figures {
		renewals = uint64(24 * time.Hour / (2 * time.Second))
	}
	for seq := range renewals {
		seen, err = conn.Renew(t.Context(), seen, claim(1, seq+2))
		require.NoError(t, err)
	}
	t.Log(renewals, "renewals; bytes with indexes:", db.must("SELECT pg_total_relation_size('leasehold_locks'), pg_total_relation_size('leasehold_history')"))
	require.Equal(t, "1|1", db.must("SELECT pg_relation_size('leasehold_locks') / 8192, pg_relation_size('leasehold_history') / 8192"), "pages")
}

func TestWriteGivesUpOnARowThatSomebodyHasLocked(t *testing.T) {
	db := newTenant(t)
	conn := db.dial(db.url())
	_, err := db.take(conn, 1)
	require.NoError(t, err)
	_, err = db.begin(db.url(), "READ COMMITTED").Exec(t.Context(), "SELECT FROM leasehold_locks FOR UPDATE")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	seen, err := conn.Get(ctx)
	require.NoError(t, err)
	_, err = conn.Renew(ctx, seen, claim(1, 2))
	require.ErrorContains(t, err, "lock timeout")
}
