package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/leasehold/leasehold/election"
)

const insertFence = `INSERT INTO leasehold_fences (name, term) VALUES ($1, $2)`

// Fence makes tx commit only if term still holds this lock at that moment, so that it
// comes before all of a later leader's work or not at all. [IsFenced] knows the error.
//
// Call it once, at any point outside a savepoint. The transaction must be in the lock's
// database, and may take as long as it likes: it holds up neither a renewal nor a
// takeover. The term of a shard can't be fenced this way.
func (l *Lock) Fence(ctx context.Context, tx pgx.Tx, term *election.Term) error {
	_, err := tx.Exec(ctx, insertFence, l.name, int64(term.Token()))
	return fenceError(term, err)
}

// FenceSQL is [Lock.Fence] for database/sql, with any PostgreSQL driver.
func (l *Lock) FenceSQL(ctx context.Context, tx *sql.Tx, term *election.Term) error {
	_, err := tx.ExecContext(ctx, insertFence, l.name, int64(term.Token()))
	return fenceError(term, err)
}

func fenceError(term *election.Term, err error) error {
	switch state := stateOf(err); {
	case state == noTable || state == noPrivilege:
		return fmt.Errorf("postgres: fence the transaction: %w; use the lock's database and search_path, and have SetupSQL run for this role", err)
	case err != nil:
		return fmt.Errorf("postgres: fence the transaction: %w", err)
	case !term.Valid():
		return fmt.Errorf("postgres: fence the transaction: %w", election.ErrLost)
	}
	return nil
}

// IsFenced reports whether a fence or a fenced commit failed because its term was over.
// Above READ COMMITTED, such a commit may end in a serialization failure instead.
func IsFenced(err error) bool { return stateOf(err) == fenced || errors.Is(err, election.ErrLost) }
