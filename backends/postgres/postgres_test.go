package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestBadInputIsRefusedWithoutThePassword(t *testing.T) {
	for _, c := range []struct{ connString, name, reason string }{
		{"postgres://u:sesame@localhost/db", "", "is empty"},
		{"postgres://u:sesame@localhost/db", strings.Repeat("x", 513), "at most 512"},
		{"postgres://u:sesame@localhost/db", "a\x00", "control characters"},
		{"billing", "postgres://u:sesame@localhost/db", "looks like a connection string"},
		{"postgres://u:sesame@localhost:x/db", "x", "invalid"},
		{"postgres://u:sesame@localhost/db?sslmode=maybe", "x", "sslmode"},
		{"postgres://u:sesame@localhost/db?sslmode=verify-full&sslrootcert=/no/ca", "x", "/no/ca"},
		{"postgres://u:sesame%zz@localhost/db", "x", "percent-encoded"},
		{"postgres://u:sesame/sesame@localhost/db", "x", "percent-encoded"},
		{"postgres://u:12/sesame@localhost/db", "x", "percent-encoded"},
		{"postgres://u:a@sesame@localhost/db", "x", "percent-encoded"},
		{"jdbc:postgresql://u:sesame@localhost/db?ssl=true", "x", "percent-encoded"},
		{"u:sesame@localhost/db", "x", "percent-encoded"},
		{"host=localhost password=open sesame", "x", "invalid"},
		{"host=localhost password='sesame", "x", "invalid"},
	} {
		_, err := postgres.New(c.connString, c.name)
		require.ErrorContains(t, err, c.reason, c.connString)
		require.NotContains(t, fmt.Sprintf("%v %#v", err, err), "sesame")
	}
}

func TestWrongPasswordIsDeniedAndNotRepeated(t *testing.T) {
	db := newTenant(t)
	wrong := strings.Replace(db.url(), testenv.PostgresPassword, "wrong-sesame", 1) + "&pool_max_conns=4"
	_, err := db.dial(wrong).Get(t.Context())
	denied, ok := errors.AsType[*driver.DeniedError](err)
	require.True(t, ok, err)
	require.ErrorContains(t, err, "password authentication failed")
	require.NotContains(t, fmt.Sprintf("%v %#v %+v", err, denied.Err, db.lock(wrong)), "sesame")

	lock, err := postgres.New(wrong, "x", postgres.WithBeforeConnect(func(_ context.Context, config *pgconn.Config) error {
		config.Password = testenv.PostgresPassword
		return nil
	}))
	require.NoError(t, err)
	conn := lock.Stores()[0].Dial(false)
	defer conn.Close()
	_, err = conn.Get(t.Context())
	require.NoError(t, err)
}

func TestRefusalOfTLSIsBlamedOnlyWhereThatIsRequired(t *testing.T) {
	db := newTenant(t)
	wrong := strings.Replace(db.url(), testenv.PostgresPassword, "wrong", 1)
	for mode, blamed := range map[string]bool{"prefer": false, "require": true} {
		_, err := db.dial(wrong + "&sslmode=" + mode).Get(t.Context())
		require.Error(t, err)
		require.Equal(t, blamed, strings.Contains(err.Error(), "refused TLS"), err)
	}
}

func TestSiblingsShareAConnection(t *testing.T) {
	db := newTenant(t)
	store := db.lock(db.url()).Stores()[0]
	for seat := range 5 {
		sibling, err := store.(driver.Family).Sibling(fmt.Sprint("seat-", seat))
		require.NoError(t, err)
		conn := sibling.Dial(false)
		defer conn.Close()
		_, err = db.take(conn, 1)
		require.NoError(t, err)
	}
	require.Equal(t, "1", db.must("SELECT count(*) FROM pg_stat_activity WHERE usename = '"+db.role+"'"))
}

func TestSilentConnectionIsNotSharedFurther(t *testing.T) {
	db := newTenant(t)
	wire, err := relay.NewTCP(server.Addr)
	require.NoError(t, err)
	defer wire.Close()
	store := db.lock(testenv.PostgresURL(wire.Addr(), db.role)).Stores()[0]
	get := func(conn driver.Conn, within time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), within)
		defer cancel()
		_, err := conn.Get(ctx)
		return err
	}
	first := store.Dial(false)
	defer first.Close()
	require.NoError(t, get(first, patience))
	wire.Silence()
	require.ErrorIs(t, get(first, 10*time.Millisecond), context.DeadlineExceeded)
	second := store.Dial(false)
	defer second.Close()
	require.NoError(t, get(second, patience))
}
