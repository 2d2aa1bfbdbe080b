package postgres_test

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/file"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/electiontest"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func (t tenant) begin(url, isolation string) pgx.Tx {
	conn, err := pgx.Connect(t.Context(), url+"&default_query_exec_mode=exec")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	tx, err := conn.BeginTx(t.Context(), pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL " + isolation})
	require.NoError(t, err)
	return tx
}

func (t tenant) term(token uint64) *election.Term {
	return electiontest.NewLeaderWithToken(t.Context(), token).Term()
}

func (t tenant) fenced(url, isolation string, token uint64) pgx.Tx {
	tx := t.begin(url, isolation)
	require.NoError(t, t.lock(url).Fence(t.Context(), tx, t.term(token)))
	return tx
}

func TestFencedTransactionCommitsOnlyInItsTermAndHoldsUpNobody(t *testing.T) {
	testenv.NeedsServers(t)
	for _, isolation := range []string{"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"} {
		t.Run(isolation, func(t *testing.T) {
			db := newTenant(t)
			conn := db.dial(db.url())
			seen, err := db.take(conn, 1)
			require.NoError(t, err)
			db.must("CREATE TABLE invoices (what text); GRANT ALL ON invoices TO PUBLIC")
			bill := func(url, what string, token uint64) pgx.Tx {
				tx := db.fenced(url, isolation, token)
				_, err := tx.Exec(t.Context(), "INSERT INTO invoices VALUES ($1)", what)
				require.NoError(t, err)
				return tx
			}
			refused := func(tx pgx.Tx) {
				t.Helper()
				if err := tx.Commit(t.Context()); !postgres.IsFenced(err) {
					require.NotEqual(t, "READ COMMITTED", isolation, err)
					require.ErrorContains(t, err, "40001")
				}
			}

			one, other, late := bill(db.url(), "kept", 1), bill(bouncer.URL(db.role), "kept", 1), bill(db.url(), "deposed", 1)
			for seq := range uint64(3) {
				seen, err = conn.Renew(t.Context(), seen, claim(1, seq+2))
				require.NoError(t, err)
			}
			require.NoError(t, one.Commit(t.Context()))
			require.NoError(t, other.Commit(t.Context()))

			seen, err = db.take(conn, 2)
			require.NoError(t, err)
			refused(late)
			refused(bill(db.url(), "begun after the takeover", 1))

			late = bill(db.url(), "released", 2)
			_, err = conn.Release(t.Context(), seen, claim(2, 2))
			require.NoError(t, err)
			refused(late)

			_, err = db.take(conn, 3)
			require.NoError(t, err)
			late = bill(db.url(), "deleted", 3)
			db.must("DELETE FROM leasehold_locks")
			refused(late)
			require.Equal(t, "kept,kept|0", db.must("SELECT string_agg(what, ','), (SELECT count(*) FROM leasehold_fences) FROM invoices"))
		})
	}
}

func TestTakeoverWaitsForACommitThatHasPassedItsFence(t *testing.T) {
	db := newTenant(t)
	conn := db.dial(db.url())
	seen, err := db.take(conn, 1)
	require.NoError(t, err)
	tx := db.fenced(db.url(), "READ COMMITTED", 1)
	_, err = tx.Exec(t.Context(), "SET CONSTRAINTS ALL IMMEDIATE") // The first half of a commit.
	require.NoError(t, err)

	_, err = conn.Renew(t.Context(), seen, claim(1, 2))
	require.NoError(t, err)
	_, err = db.take(conn, 2)
	require.ErrorContains(t, err, "lock timeout")
	require.NoError(t, tx.Commit(t.Context()))
	_, err = db.take(conn, 2)
	require.NoError(t, err)
}

func TestFenceWorksForAMemberOfAMultiLock(t *testing.T) {
	db := newTenant(t)
	first, err := file.New(filepath.Join(t.TempDir(), "lock"))
	require.NoError(t, err)
	both, err := multi.New(first, db.lock(db.url()))
	require.NoError(t, err)
	elector, err := election.New(both, election.Config{LeaseDuration: time.Hour, NoProofOfDeath: true, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	var late pgx.Tx
	require.NoError(t, elector.RunOnce(t.Context(), func(ctx context.Context, term *election.Term) error {
		late = db.fenced(db.url(), "READ COMMITTED", term.Token())
		return db.fenced(db.url(), "READ COMMITTED", term.Token()).Commit(ctx)
	}))
	db.campaign(db.url(), time.Hour).leads()
	require.True(t, postgres.IsFenced(late.Commit(t.Context())))
}

func TestFenceWorksWithDatabaseSQL(t *testing.T) {
	db := newTenant(t)
	pool, err := sql.Open("pgx", db.url())
	require.NoError(t, err)
	defer pool.Close()
	commit := func(term *election.Term) error {
		tx, err := pool.Begin()
		require.NoError(t, err)
		defer func() { _ = tx.Rollback() }()
		if err := db.lock(db.url()).FenceSQL(t.Context(), tx, term); err != nil {
			return err
		}
		return tx.Commit()
	}
	require.ErrorContains(t, commit(db.term(1)), "SetupSQL")
	leader := db.campaign(db.url(), patience*10)
	term := leader.leads()
	require.NoError(t, commit(term))
	require.True(t, postgres.IsFenced(commit(db.term(term.Token()-1))))
	leader.stop()
	<-term.Context().Done()
	require.True(t, postgres.IsFenced(commit(term)))
}
