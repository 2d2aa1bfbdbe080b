package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

const readRow = `SELECT pg_is_in_recovery(), revision, record FROM (SELECT) AS one LEFT JOIN leasehold_locks ON name = $1`

// The writes take the name, the record, the term, the token and the wait to remember, the
// channel, and a condition that is empty for a new row. A renewal changes no indexed column,
// so its page makes room by itself. Revisions start at the time, to rise across a deletion.
const (
	insertRow = `WITH written AS (INSERT INTO leasehold_locks (name, record, term, revision)
		VALUES ($1, $2, $3, extract(epoch FROM clock_timestamp()) * 1000000) ON CONFLICT DO NOTHING` + afterWrite
	updateWhere = `WITH written AS (UPDATE leasehold_locks SET record = $2, term = $3, revision = revision + 1 WHERE name = $1 AND `
	// The hash, since revisions come back after a restore.
	updateByHash   = updateWhere + `encode(sha256(convert_to(record, 'UTF8')), 'hex') = $7` + afterWrite
	updateByPrefix = updateWhere + `starts_with(record, $7)` + afterWrite

	// After a release, nobody from before it is left to wait for.
	afterWrite = ` RETURNING revision, term, $7::text = '' AS created),
	noted AS (
		INSERT INTO leasehold_history AS h (name, token, wait, past_token, past_wait)
		SELECT $1, $4::bigint, $5::bigint, CASE WHEN created AND EXISTS (SELECT FROM leasehold_history WHERE name = '') THEN 0 END, 0 FROM written
		ON CONFLICT (name) DO UPDATE SET
			token = greatest(h.token, $4),
			wait = CASE WHEN $3 = 0 THEN $5 ELSE greatest(h.wait, $5) END,
			past_token = CASE $7 WHEN '' THEN greatest(h.token, 1) ELSE h.past_token END,
			past_wait = CASE $7 WHEN '' THEN h.wait ELSE h.past_wait END
		WHERE $7 = '' OR $3 = 0 OR h.token < $4 OR h.wait < $5)
	SELECT revision, pg_notify($6, '') FROM written`
)

const readPast = `SELECT past_token, past_wait FROM leasehold_history WHERE name = $1 AND past_token IS NOT NULL`

var errPooled = fmt.Errorf("LISTEN doesn't reach through a pooler: %w", errors.ErrUnsupported)

func (l *link) Read(ctx context.Context, name string) ([]byte, driver.Version, error) {
	s := l.session()
	row, err := s.query(ctx, readRow, name)
	switch {
	case stateOf(err) == noTable:
		return nil, driver.Version{}, nil
	case err != nil:
		return nil, driver.Version{}, l.explain(s, "select from", err)
	case len(row) != 3 || row[0] != "f":
		s.end(errStandby)
		return nil, driver.Version{}, errStandby
	case row[1] == "":
		return nil, driver.Version{}, nil
	}
	return []byte(row[2]), versionOf(row[1], []byte(row[2])), nil
}

func versionOf(revision string, data []byte) driver.Version {
	number, _ := strconv.ParseUint(revision, 10, 64) // One that was edited to less than zero is unknown.
	return driver.Version{Tag: fmt.Sprintf("%x", sha256.Sum256(data)), Revision: number}
}

func (l *link) Write(ctx context.Context, name, tag string, data []byte) (driver.Version, error) {
	if tag == "" {
		return l.write(ctx, insertRow, name, "", data)
	}
	return l.write(ctx, updateByHash, name, tag, data)
}

func (l *link) WriteIfPrefix(ctx context.Context, name string, prefix, data []byte) (driver.Version, error) {
	return l.write(ctx, updateByPrefix, name, string(prefix), data)
}

func (l *link) write(ctx context.Context, sql, name, condition string, data []byte) (driver.Version, error) {
	record := driver.DecodeKV(data)
	var past driver.Past
	past.Note(&record)
	var term uint64
	if record.State == driver.Held {
		term = record.Token
	}
	args := []string{name, string(data), fmt.Sprint(int64(term)), fmt.Sprint(past.Token), fmt.Sprint(int64(past.Duration)), channelOf(name), condition}

	s := l.session()
	row, err := s.query(ctx, sql, args...)
	if stateOf(err) == noTable {
		if err := l.setUp(ctx, s); err != nil {
			return driver.Version{}, err
		}
		row, err = s.query(ctx, sql, args...)
	}
	switch {
	case err == nil && row == nil, stateOf(err) == notSerializable:
		return driver.Version{}, driver.ErrConflict
	case err != nil:
		return driver.Version{}, l.explain(s, "write to", err)
	}
	return versionOf(row[0], data), nil
}

func (l *link) setUp(ctx context.Context, s *session) error {
	// In one transaction, so that no lock is ever without its fence.
	_, err := s.query(ctx, "DO $all$ BEGIN "+makeAll+"END $all$")
	if state := stateOf(err); state == noPrivilege || state == noSchema {
		return &driver.DeniedError{Verb: "create", Resource: "leasehold_locks",
			Err: fmt.Errorf("%w; have an administrator run: %s", err, briefSetup(l.config.User))}
	}
	return l.explain(s, "create", err)
}

func (l *link) explain(s *session, verb string, err error) error {
	switch stateOf(err) {
	case noPrivilege:
		return &driver.DeniedError{Verb: verb, Resource: "leasehold_locks", Err: fmt.Errorf("%w; have an administrator run: %s", err, grant(l.config.User))}
	case readOnly:
		// The name may lead to a new primary by now.
		err = errors.New("the server takes no writes from this user; name the primary, and check default_transaction_read_only: " + err.Error())
		s.end(err)
	}
	return err
}

func (l *link) Past(ctx context.Context, name string) (driver.Past, error) {
	s := l.session()
	row, err := s.query(ctx, readPast, name)
	if err != nil {
		return driver.Past{}, l.explain(s, "select from", err)
	}
	var token uint64
	var wait time.Duration
	if len(row) != 2 {
		return driver.Past{}, fmt.Errorf("leasehold_history was emptied or dropped, so it vouches for no lock: %w", errors.ErrUnsupported)
	}
	if _, err := fmt.Sscan(row[0]+" "+row[1], &token, &wait); err != nil {
		return driver.Past{}, fmt.Errorf("leasehold_history was edited: %w", errors.ErrUnsupported)
	}
	return driver.Past{Used: token != 0, Token: token, Duration: min(wait, driver.MaxPastDuration)}, nil
}

func (l *link) Notify(ctx context.Context, name string, changed func()) error {
	return l.session().listen(ctx, channelOf(name), changed)
}

// channelOf is an identifier that needs no quotes. makeAlert has the same rule.
func channelOf(name string) string {
	return fmt.Sprintf("leasehold_%.12x", sha256.Sum256([]byte(name)))
}
