package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// session is one connection, on which statements overlap and notifications arrive. pgx makes
// it but doesn't run it: there a call has the connection to itself, and closes it when
// cancelled, so a slow server would cost a handshake for each renewal.
type session struct {
	// life's cause is why the session ended.
	life context.Context
	end  context.CancelCauseFunc
	// queue has no buffer, so a call that is given up early is never sent.
	queue chan *call
	// connected is closed once pooled is set.
	connected chan struct{}
	pooled    bool
	// suspect is set from when a call is given up until the next answer.
	suspect atomic.Bool

	mu sync.Mutex
	// sent are the calls without an answer, oldest first.
	sent []*call
	// listeners have the channel that each listens to.
	listeners map[chan struct{}]string
}

// call is one statement, in a transaction of its own.
type call struct {
	sql  string
	args []string
	// done is closed once the others are set. row is nil if there was none, and a NULL is empty.
	done chan struct{}
	row  []string
	err  error
}

// settings are for one transaction, as a pooler would pass those of a session on to others. A
// statement that waits for a lock keeps its server process even after we have hung up, and a
// write that is acknowledged must outlive a crash.
const settings = `SELECT set_config('lock_timeout', '1s', true),
	CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

func newSession() *session {
	s := &session{queue: make(chan *call), connected: make(chan struct{}), listeners: map[chan struct{}]string{}}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// query returns the statement's last row.
func (s *session) query(ctx context.Context, sql string, args ...string) ([]string, error) {
	c := &call{sql: sql, args: args, done: make(chan struct{})}
	for queue := s.queue; ctx.Err() == nil; queue = nil {
		select {
		case queue <- c:
		case <-c.done:
			return c.row, c.err
		case <-ctx.Done():
		case <-s.life.Done():
			return nil, context.Cause(s.life)
		}
	}
	s.suspect.Store(true)
	return nil, ctx.Err()
}

func (s *session) serve(connect func(context.Context) (*pgconn.PgConn, bool, error)) error {
	made, pooled, err := connect(s.life)
	if err != nil {
		return err
	}
	s.pooled = pooled
	close(s.connected)

	var receiving sync.WaitGroup
	defer receiving.Wait()
	conn := made.Conn()
	defer conn.Close()
	defer context.AfterFunc(s.life, func() { _ = conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)) })()
	receiving.Go(func() { s.end(lost(s.receive(pgproto3.NewFrontend(conn, nil)))) })
	s.end(lost(s.send(pgproto3.NewFrontend(nil, conn))))
	return nil
}

func lost(err error) error { return fmt.Errorf("the connection to PostgreSQL ended: %w", err) }

func (s *session) send(out *pgproto3.Frontend) error {
	for {
		select {
		case <-s.life.Done():
			out.Send(&pgproto3.Terminate{})
			return out.Flush()
		case c := <-s.queue:
			s.mu.Lock()
			s.sent = append(s.sent, c)
			s.mu.Unlock()
			execute(out, settings, nil)
			execute(out, c.sql, c.args)
			out.Send(&pgproto3.Sync{})
			if err := out.Flush(); err != nil {
				return err
			}
			// A pooler may give the server to another client between two transactions.
			if s.pooled {
				select {
				case <-c.done:
				case <-s.life.Done():
				}
			}
		}
	}
}

// execute prepares nothing by name, which a pooler might lose.
func execute(out *pgproto3.Frontend, sql string, args []string) {
	bind := &pgproto3.Bind{}
	for _, arg := range args {
		bind.Parameters = append(bind.Parameters, []byte(arg))
	}
	out.Send(&pgproto3.Parse{Query: sql})
	out.Send(bind)
	out.Send(&pgproto3.Execute{})
}

func (s *session) receive(in *pgproto3.Frontend) error {
	var row []string
	var failure error
	for {
		message, err := in.Receive()
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *pgproto3.BindComplete:
			row = nil
		case *pgproto3.DataRow:
			row = make([]string, len(m.Values))
			for i, value := range m.Values {
				row[i] = string(value)
			}
		case *pgproto3.ErrorResponse:
			if failure = pgconn.ErrorResponseToPgError(m); m.SeverityUnlocalized == "FATAL" || m.Severity == "FATAL" {
				// Without its SQLSTATE, which would be taken for the answer to each call.
				return errors.New(failure.Error())
			}
		case *pgproto3.ReadyForQuery:
			s.answer(row, failure)
			row, failure = nil, nil
		case *pgproto3.NotificationResponse:
			s.notify(m.Channel)
		}
	}
}

func (s *session) answer(row []string, err error) {
	s.suspect.Store(false)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sent) > 0 {
		c := s.sent[0]
		s.sent[0], s.sent = nil, s.sent[1:]
		c.row, c.err = row, err
		close(c.done)
	}
}

func (s *session) notify(channel string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for signal, wanted := range s.listeners {
		if wanted == channel {
			select {
			case signal <- struct{}{}:
			default:
			}
		}
	}
}

// listen is as driver.KVNotifier's Notify.
func (s *session) listen(ctx context.Context, channel string, changed func()) error {
	signal := make(chan struct{}, 1)
	var notified chan struct{} // Others' notifications don't show that we have subscribed.
	s.mu.Lock()
	s.listeners[signal] = channel
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, signal)
	}()
	for connected := s.connected; ; connected = nil {
		select {
		case <-connected:
			if s.pooled {
				return errPooled
			}
			if _, err := s.query(ctx, "LISTEN "+channel); err != nil {
				return err
			}
			notified = signal
		case <-notified:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.life.Done():
			return context.Cause(s.life)
		}
		changed()
	}
}
