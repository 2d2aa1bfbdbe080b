//go:build linux

package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

// tour runs two replicas, looks at them, and moves the lock. No lease runs out within it.
func tour(s *shell, lock string) {
	replica := func(identity string) *process {
		return s.start("run "+endless+" "+lock+" --identity "+identity+" -- sh -c", "echo at work; exec sleep 600")
	}
	a := replica("a")
	a.says("at work")
	b := replica("b")
	b.says("standing by")
	s.run(0, "status "+lock).says(`a was last seen to renew`)
	s.run(0, "doctor "+lock).says(`a holds it and is renewing`)
	s.run(0, "transfer --to b "+lock)
	b.says("at work")
	b.signal(syscall.SIGTERM)
	b.says("released the lock")
	require.NotContains(s.t, a.String()+b.String(), testenv.PostgresPassword)
}

func TestFileLock(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	tour(s, "--lock file/billing.lock")

	s.run(1, "doctor --lock file/no/such/lock").says("doesn't exist")
	s.write("notes", "dear diary")
	s.run(1, "status --lock file/notes").says("something other than a lock")
	s.run(2, "status --lock file/x --lock file/"+filepath.Join(s.dir, "x")).says("given twice")
	s.run(1, "doctor --lock file//proc/billing").says("can't be trusted")
	_, err := os.Stat(filepath.Join(s.dir, "no"))
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestPostgresLock(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	s := newShell(t)
	db, err := testenv.StartPostgres()
	require.NoError(t, err)
	defer db.Close()
	bouncer, err := db.StartBouncer()
	require.NoError(t, err)
	defer bouncer.Close()
	admin := func(sql string) {
		_, err := db.Exec(t.Context(), sql)
		require.NoError(t, err)
	}
	admin("REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE billing LOGIN PASSWORD '" + testenv.PostgresPassword + "'")
	lock := "--lock postgres/billing --postgres " + db.URL("billing")

	admin(s.run(1, "doctor "+lock).says(`(?s)may not make them.*\nThe SQL, for psql:\n(.*)`)[0])
	tour(s, lock)
	tour(s, "--lock postgres/both --lock file/both --postgres "+bouncer.URL("billing"))
	s.run(0, "doctor --observe 0 --lock postgres/billing --postgres "+bouncer.URL("billing")).says("pooler")

	s.run(2, "status --lock postgres/billing").says("needs --postgres")
	viaVariables := s.with("PGHOST=127.0.0.1", "PGPORT="+db.Addr[len("127.0.0.1:"):], "PGUSER=billing", "PGDATABASE=postgres")
	viaVariables.with("PGPASSWORD="+testenv.PostgresPassword).run(0, "status --observe 0 --lock postgres/billing")
	refused := viaVariables.with("PGPASSWORD=wrong-sesame").run(1, "doctor --lock postgres/billing")
	refused.says("credentials .*password authentication failed")
	misplaced := s.run(2, "status --lock postgres://billing:sesame@127.0.0.1/shop")
	misplaced.says("--postgres")
	require.NotContains(t, refused.String()+misplaced.String(), "sesame")
}
