package postgres

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leasehold/leasehold/election/driver"
)

// dialer has a lock and its siblings share one link, until that is in doubt.
type dialer struct {
	config  *pgconn.Config
	prepare func(context.Context, *pgconn.Config) error

	// mu also guards the links.
	mu      sync.Mutex
	current *link
}

// link is one session at a time. It is a driver.KV.
type link struct {
	*dialer
	users   int
	open    *session
	running sync.WaitGroup
}

func (d *dialer) dial(fresh bool) (driver.KV, func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l := d.current; fresh || l == nil || l.users == 0 || l.open != nil && l.open.suspect.Load() {
		d.current = &link{dialer: d}
	}
	d.current.users++
	return d.current, d.current.hangUp
}

func (l *link) hangUp() {
	l.mu.Lock()
	l.users--
	last := l.users == 0 && l.open != nil
	l.mu.Unlock()
	if last {
		l.open.end(context.Canceled)
		l.running.Wait()
	}
}

// session replaces one that has ended, as after a restart or an idle timeout.
func (l *link) session() *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil || l.open.life.Err() != nil {
		s := newSession()
		l.open = s
		l.running.Go(func() { s.end(s.serve(l.connect)) })
	}
	return l.open
}

var errStandby = errors.New("the server is a read-only standby; name the primary, or list all the hosts")

func (d *dialer) connect(ctx context.Context) (conn *pgconn.PgConn, pooled bool, err error) {
	config := d.config.Copy()
	if d.prepare != nil {
		if err := d.prepare(ctx, config); err != nil {
			return nil, false, err
		}
	}
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		result := conn.ExecParams(ctx, "SELECT pg_is_in_recovery(), pg_backend_pid()", nil, nil, nil, nil).Read()
		switch {
		case result.Err != nil:
			return result.Err
		case len(result.Rows) != 1 || len(result.Rows[0]) != 2:
			return errors.New("the server doesn't answer as PostgreSQL does")
		case string(result.Rows[0][0]) != "f":
			return errStandby
		}
		// A pooler makes up the process id that it gives its client.
		pooled = string(result.Rows[0][1]) != strconv.FormatUint(uint64(conn.PID()), 10)
		return conn.SyncConn(ctx)
	}
	conn, err = pgconn.ConnectConfig(ctx, config)
	if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = connectError(failed)
	}
	return conn, pooled, err
}
