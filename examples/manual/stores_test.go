package manual_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/locktest"
	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/election/electiontest"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// table is CREATE TABLE locks (name text PRIMARY KEY, data text NOT NULL).
type table struct{ db *sql.DB }

func newLock(db *sql.DB, name string) election.Lock { return driver.FromKV("sql", name, table{db}) }

// The bytes are their own version.
func (t table) Read(ctx context.Context, key string) ([]byte, driver.Version, error) {
	var data string
	err := t.db.QueryRowContext(ctx, `SELECT data FROM locks WHERE name = $1`, key).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return []byte(data), driver.Version{Tag: data}, err
}

func (t table) Write(ctx context.Context, key, tag string, data []byte) (driver.Version, error) {
	var result sql.Result
	var err error
	if tag == "" {
		result, err = t.db.ExecContext(ctx, `INSERT INTO locks VALUES ($1, $2) ON CONFLICT DO NOTHING`, key, string(data))
	} else {
		result, err = t.db.ExecContext(ctx, `UPDATE locks SET data = $2 WHERE name = $1 AND data = $3`, key, string(data), tag)
	}
	if err != nil {
		return driver.Version{}, err
	}
	rows, err := result.RowsAffected()
	if err == nil && rows == 0 {
		err = driver.ErrConflict
	}
	return driver.Version{Tag: string(data)}, err
}

func TestWorkedStore(t *testing.T) {
	testenv.NeedsServers(t)
	server, err := testenv.StartPostgres()
	require.NoError(t, err)
	t.Cleanup(server.Close)
	_, err = server.Exec(t.Context(), "CREATE TABLE locks (name text PRIMARY KEY, data text NOT NULL)")
	require.NoError(t, err)
	connect := func(t *testing.T) (*sql.DB, *relay.TCP) {
		proxy, err := relay.NewTCP(server.Addr)
		require.NoError(t, err)
		db, err := sql.Open("pgx", testenv.PostgresURL(proxy.Addr(), testenv.PostgresAdmin))
		require.NoError(t, err)
		t.Cleanup(func() {
			proxy.Close()
			_ = db.Close()
		})
		return db, proxy
	}

	locktest.TestStore(t, func(t *testing.T) locktest.Subject {
		db, proxy := connect(t)
		edit := func(statement string, args ...any) error {
			_, err := db.Exec(statement, args...)
			return err
		}
		return locktest.Subject{
			Store:  newLock(db, t.Name()).Stores()[0],
			Delete: func() error { return edit(`DELETE FROM locks WHERE name = $1`, t.Name()) },
			Garble: func(text string) error { return edit(`UPDATE locks SET data = $2 WHERE name = $1`, t.Name(), text) },
			Stall:  func() error { proxy.Cut(); return nil },
			// The adapter answers for these.
			Waive: []locktest.Hook{locktest.Wipe, locktest.Blank, locktest.Usurp},
		}
	})
}

func _(ctx context.Context, conn *pgx.Conn) error {
	lock, err := postgres.New("postgres://billing@db-0,db-1/shop", "billing")
	if err != nil {
		return err
	}
	elector, err := election.New(lock, election.Config{})
	if err != nil {
		return err
	}
	return elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			if err := lock.Fence(ctx, tx, term); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, `UPDATE invoices SET sent = true WHERE NOT sent`)
			return err
		})
	})
}

func billing(send func()) func(context.Context, *election.Term) error {
	return func(ctx context.Context, term *election.Term) error {
		for ctx.Err() == nil && term.Valid() {
			send()
		}
		return nil
	}
}

func TestNothingIsSentAfterAPause(t *testing.T) {
	leader, sent := electiontest.NewLeader(t.Context()), 0
	require.NoError(t, leader.Run(billing(func() {
		sent++
		leader.Lapse()
	})))
	require.Equal(t, 1, sent)
}
