package postgres

import (
	"strings"

	"github.com/jackc/pgx/v5"
)

// makeTables is all that an election needs. The row of the history without a name says that
// the history is complete. The type outlives the tables, so that new ones don't get that row.
const makeTables = `DO $$ BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('leasehold_locks'));
  CREATE TABLE IF NOT EXISTS leasehold_locks (
    name text PRIMARY KEY, term bigint NOT NULL, revision bigint NOT NULL, record text NOT NULL, UNIQUE (name, term));
  CREATE TABLE IF NOT EXISTS leasehold_history (
    name text PRIMARY KEY, token bigint NOT NULL, wait bigint NOT NULL, past_token bigint, past_wait bigint);
  IF to_regtype('leasehold_installed') IS NULL THEN
    CREATE TYPE leasehold_installed AS ENUM ();
    INSERT INTO leasehold_history VALUES ('', 0, 0) ON CONFLICT DO NOTHING;
  END IF;
END $$`

// makeFence checks a term as its transaction commits. FOR KEY SHARE lets renewals by, and
// holds up a change of term only until that commit is done.
const makeFence = `DO $$ BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('leasehold_locks'));
  CREATE UNLOGGED TABLE IF NOT EXISTS leasehold_fences (name text NOT NULL, term bigint NOT NULL);
  IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'leasehold_fences'::regclass) THEN
    CREATE OR REPLACE FUNCTION leasehold_fence() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $fence$ BEGIN
      PERFORM FROM leasehold_locks WHERE name = NEW.name AND term = NEW.term FOR KEY SHARE;
      IF NOT FOUND THEN
        RAISE 'the term with token % no longer holds the lock %', NEW.term, NEW.name USING ERRCODE = '` + fenced + `';
      END IF;
      DELETE FROM leasehold_fences WHERE ctid = NEW.ctid;
      RETURN NULL;
    END $fence$;
    CREATE CONSTRAINT TRIGGER fence AFTER INSERT ON leasehold_fences
      DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION leasehold_fence();
    ALTER TABLE leasehold_fences ENABLE ALWAYS TRIGGER fence;
  END IF;
END $$`

// makeAlert tells candidates at once of what others do to the table.
const makeAlert = `DO $$ BEGIN
  IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'leasehold_locks'::regclass AND tgname = 'alert') THEN
    CREATE OR REPLACE FUNCTION leasehold_alert() RETURNS trigger LANGUAGE plpgsql AS $alert$ BEGIN
      PERFORM pg_notify('leasehold_' || left(encode(sha256(convert_to(OLD.name, 'UTF8')), 'hex'), 24), '');
      RETURN NULL;
    END $alert$;
    CREATE TRIGGER alert AFTER UPDATE OR DELETE ON leasehold_locks FOR EACH ROW EXECUTE FUNCTION leasehold_alert();
  END IF;
END $$`

const makeAll = makeTables + ";\n" + makeFence + ";\n" + makeAlert + ";\n"

// SetupSQL returns what makes the tables and lets role use them, for a migration or an
// administrator. It may be run again. A role that may create tables needs none of it.
func SetupSQL(role string) string {
	return makeAll + grant(role) + ";\n" +
		"GRANT SELECT, INSERT, DELETE ON leasehold_fences TO " + pgx.Identifier{role}.Sanitize() + ";\n"
}

func grant(role string) string {
	return "GRANT SELECT, INSERT, UPDATE ON leasehold_locks, leasehold_history TO " + pgx.Identifier{role}.Sanitize()
}

// briefSetup leaves out the triggers, so as to fit in a line of a log.
func briefSetup(role string) string {
	return strings.Join(strings.Fields(makeTables), " ") + "; " + grant(role)
}
