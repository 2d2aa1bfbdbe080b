// Package postgres keeps a lock in a row of a PostgreSQL table. It has a connection of
// its own, works through PgBouncer, and can fence the application's transactions.
// docs/postgres.md describes it.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/pgconfig"
)

// maxName is well within what an index takes.
const maxName = 512

// Lock is an election.Lock.
type Lock struct {
	name string
	lock driver.Lock
}

// Option changes how a lock connects.
type Option func(*dialer)

// WithBeforeConnect has prepare change a copy of the settings before each new
// connection, such as to give it a password that expires.
func WithBeforeConnect(prepare func(context.Context, *pgconn.Config) error) Option {
	return func(d *dialer) { d.prepare = prepare }
}

// New returns the lock of that name, and contacts no server. connString is a URL or
// keywords, as for pgx; libpq's variables give what it leaves out. Of several hosts,
// the primary is used.
func New(connString, name string, options ...Option) (*Lock, error) {
	switch {
	case name == "":
		return nil, errors.New("postgres: the lock's name is empty; give it one, such as billing")
	case len(name) > maxName:
		return nil, fmt.Errorf("postgres: the lock's name has %d bytes but may have at most %d; shorten it", len(name), maxName)
	case strings.Contains(name, "://") || strings.Contains(name, "password="):
		return nil, errors.New("postgres: the lock's name looks like a connection string; give that first, and then a name such as billing")
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return nil, fmt.Errorf("postgres: the lock's name %q has control characters or is not UTF-8; choose another", name)
	}
	config, err := pgconfig.Parse(connString)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	d := &dialer{config: config}
	for _, option := range options {
		option(d)
	}
	store := driver.KVStore{Kind: "postgres", Key: name, Location: pgconfig.Location(config), MaxKey: maxName, Connect: d.dial}
	return &Lock{name: name, lock: store.Lock()}, nil
}

// Stores implements election.Lock.
func (l *Lock) Stores() []driver.Store { return l.lock.Stores() }
