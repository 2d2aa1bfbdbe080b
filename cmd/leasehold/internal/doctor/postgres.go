package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/pgconfig"
	"github.com/leasehold/leasehold/internal/printable"
)

// database is what a PostgreSQL server says of itself and of the lock's tables.
type database struct {
	Role, Schema                            string
	Elsewhere                               []string
	Tables, MayCreate, MayWrite, Fence      bool
	ReadOnly, Fsync, Asynchronous, Complete bool
}

const askDatabase = `WITH tables AS (
	SELECT oid, relname, relnamespace::regnamespace::text AS schema FROM pg_class
	WHERE oid IN (to_regclass('leasehold_locks'), to_regclass('leasehold_history')))
SELECT json_build_object(
	'role', current_user,
	'schema', coalesce((SELECT min(schema) FROM tables), current_schema()),
	'elsewhere', (SELECT array_agg(relnamespace::regnamespace::text) FROM pg_class
		WHERE relname = 'leasehold_locks' AND oid NOT IN (SELECT oid FROM tables)),
	'tables', (SELECT count(*) = 2 FROM tables),
	'mayCreate', has_schema_privilege(current_schema(), 'CREATE'),
	'mayWrite', (SELECT bool_and(has_table_privilege(oid, verb)) FROM tables, unnest('{SELECT,INSERT,UPDATE}'::text[]) AS verb),
	'fence', to_regclass('leasehold_fences') IS NOT NULL,
	'readOnly', current_setting('transaction_read_only')::bool,
	'fsync', current_setting('fsync')::bool,
	'asynchronous', current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication))`

const (
	askComplete = `SELECT json_build_object('complete', EXISTS (SELECT FROM leasehold_history WHERE name = ''))`
	runTheSQL   = "have an administrator run the SQL below, with this role's search_path"
)

func (e *exam) examinePostgres(ctx context.Context) {
	place := printable.Text(pgconfig.Location(e.Postgres))
	e.reader = survey.Dial(ctx, e.Lock, e.Settings)
	db, err := survey.Within(ctx, e.Timeout, e.askDatabase)
	switch read := e.reader.Err; {
	case err != nil && survey.IsDenied(read):
		e.find(Fault, "credentials", errorText(read), "correct the user and the database in --postgres, $PGPASSWORD, or the server's pg_hba.conf")
		return
	case read != nil && !survey.IsDenied(read):
		e.find(Fault, "connection", errorText(read), "check that the primary is up, and that --postgres or $PGHOST leads to it")
		return
	case err != nil:
		e.find(Advice, "connection", "could not ask about the server: "+errorText(err), "check the server's log, and its limit on connections")
		return
	}
	e.pass("connection", "%s answers, and is a primary", place)
	e.checkTables(db)
	e.checkDurability(db)
	if e.reader.Err != nil {
		return
	}
	_, err = survey.Within(ctx, e.Timeout, e.tryWatch)
	if err != nil {
		e.find(Advice, "watch", errorText(err)+", so "+e.costOfPolling(), "for a handover at once, give the lock the server's own address")
	} else {
		e.pass("watch", "LISTEN works")
	}
	e.checkLatency(e.measure(ctx), err == nil)
}

func (e *exam) askDatabase(ctx context.Context) (db database, err error) {
	config := e.Postgres.Copy()
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return db, err
	}
	defer conn.Close(ctx)
	ask := func(sql string) error {
		result := conn.ExecParams(ctx, sql, nil, nil, nil, nil).Read()
		if result.Err != nil || len(result.Rows) != 1 {
			return errors.Join(errors.New("no answer to a query of the catalog"), result.Err)
		}
		return json.Unmarshal(result.Rows[0][0], &db)
	}
	if err = ask(askDatabase); err == nil && db.Tables && db.MayWrite {
		err = ask(askComplete)
	}
	return db, err
}

func (e *exam) checkTables(db database) {
	const check = "tables"
	role, schema := printable.Text(db.Role), printable.Text(db.Schema)
	needsSQL := func(level Level, text string) {
		e.find(level, check, text, runTheSQL)
		e.findings[len(e.findings)-1].SQL = postgres.SetupSQL(role)
	}
	switch {
	case db.ReadOnly:
		e.find(Fault, check, role+" may only read, so it can't lead", "turn off default_transaction_read_only for this role and database")
	case !db.Tables && db.MayCreate:
		e.pass(check, "the first candidate makes them in schema %s", schema)
	case !db.Tables:
		needsSQL(Fault, "they don't exist on the search_path, and "+role+" may not make them")
	case !db.MayWrite:
		needsSQL(Fault, role+" may not select, insert and update both leasehold_locks and leasehold_history")
	case !db.Fence:
		needsSQL(Advice, "the election works, but the table for fencing transactions is missing")
	default:
		e.pass(check, "%s may read and write them, in schema %s", role, schema)
	}
	if db.Tables && db.MayWrite && !db.Complete {
		e.find(Advice, "history", "leasehold_history was emptied or dropped, so each new lock waits a lease",
			"once no leader from before that is left, run: INSERT INTO leasehold_history VALUES ('', 0, 0)")
	}
	if len(db.Elsewhere) > 0 {
		e.find(Advice, "schemas", fmt.Sprintf("schema %s has a leasehold_locks too, where a lock of this name would be another election", printable.Text(db.Elsewhere[0])),
			"give all candidates of one election the same search_path")
	}
}

func (e *exam) checkDurability(db database) {
	const check, cost = "durability", "; a candidate that starts after that may lead beside a leader that is cut off"
	if !db.Fsync {
		e.find(Advice, check, "fsync is off, so a crash of the host can lose a claim"+cost, "turn fsync on")
	}
	if db.Asynchronous {
		e.find(Advice, check, "replication is asynchronous, so a failover can lose a claim"+cost, "set synchronous_standby_names, or fence the work's transactions")
	}
}
