package testenv

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	// PostgresAdmin is the superuser.
	PostgresAdmin = "postgres"
	// PostgresPassword is that of every role.
	PostgresPassword = "hunter2-sesame"
)

// Postgres is a PostgreSQL server, or a PgBouncer in front of one.
type Postgres struct {
	server
	Addr string
	dir  string
	port *Port
}

// PostgresURL leads to the one database that the servers have.
func PostgresURL(addr, role string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=disable", role, PostgresPassword, addr)
}

// postgresProgram looks in LEASEHOLD_POSTGRES_BIN, where Debian keeps them, and on PATH.
func postgresProgram(name string) (string, error) {
	installed, _ := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("LEASEHOLD_POSTGRES_BIN"), "/usr/lib/postgresql/*/bin"), name))
	for _, candidate := range append(installed, name, "/usr/sbin/"+name) {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("no %s on PATH; install PostgreSQL and PgBouncer, as with apt-get install postgresql pgbouncer", name)
}

// startPostgres has fill prepare a new directory, and return the program's arguments.
func startPostgres(program string, fill func(p *Postgres) ([]string, error)) (p *Postgres, err error) {
	p = new(Postgres)
	if p.program, err = postgresProgram(program); err != nil {
		return nil, err
	}
	if p.port, err = ReservePort(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "leasehold-postgres-"); err == nil {
		p.Addr, p.logFile, p.prepare = p.port.Addr(), filepath.Join(p.dir, "log"), func(cmd *exec.Cmd) { unprivileged(cmd, p.dir) }
		if p.args, err = fill(p); err == nil {
			err = p.Start()
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// StartPostgres takes settings such as "fsync=on". The caller must Close the result.
func StartPostgres(settings ...string) (*Postgres, error) {
	return startPostgres("postgres", func(p *Postgres) ([]string, error) {
		if err := p.writeFile("password", PostgresPassword); err != nil {
			return nil, err
		}
		_, err := p.run(context.Background(), "initdb", "--pgdata=data", "--username="+PostgresAdmin, "--pwfile=password",
			"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
		return p.serverArgs(settings), err
	})
}

// StartStandby starts a streaming replica of p.
func (p *Postgres) StartStandby() (*Postgres, error) {
	return startPostgres("postgres", func(standby *Postgres) ([]string, error) {
		_, err := standby.run(context.Background(), "pg_basebackup", "--pgdata=data", "--dbname="+p.URL(PostgresAdmin),
			"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
		return standby.serverArgs(nil), err
	})
}

// StartBouncer starts PgBouncer in transaction mode, with two connections to p for each role.
func (p *Postgres) StartBouncer() (*Postgres, error) {
	return startPostgres("pgbouncer", func(bouncer *Postgres) ([]string, error) {
		return []string{"pgbouncer.ini"}, errors.Join(
			bouncer.writeFile("users", fmt.Sprintf("%q %q\n", PostgresAdmin, PostgresPassword)),
			bouncer.writeFile("pgbouncer.ini", fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%d auth_user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 2
max_client_conn = 500
`, p.port.Number, PostgresAdmin, bouncer.port.Number)))
	})
}

func (p *Postgres) serverArgs(settings []string) []string {
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(p.port.Number), "-k", ""}
	for _, setting := range append([]string{"fsync=off", "shared_buffers=16MB", "max_connections=300", "dynamic_shared_memory_type=mmap"}, settings...) {
		args = append(args, "-c", setting)
	}
	return args
}

func (p *Postgres) writeFile(name, text string) error {
	return os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o644)
}

func (p *Postgres) run(ctx context.Context, name string, args ...string) (string, error) {
	program, err := postgresProgram(name)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	p.prepare(cmd)
	return outputOf(cmd)
}

// Start starts the server again, and waits until it answers.
func (p *Postgres) Start() error {
	if err := p.launch(); err != nil {
		return err
	}
	return p.awaitReady(func(ctx context.Context) error {
		_, err := p.Exec(ctx, "SELECT")
		return err
	})
}

// Stop is a fast shutdown, which ends the sessions.
func (p *Postgres) Stop() { p.shutDown(syscall.SIGINT) }

// Kill ends all the server's processes at once, so that the next start recovers from a crash.
func (p *Postgres) Kill() { p.shutDown(syscall.SIGQUIT) }

func (p *Postgres) shutDown(signal os.Signal) {
	if process := p.process.Load(); process != nil && process.Signal(signal) == nil {
		_ = process.Wait()
	}
}

// Close ends the server and deletes its data.
func (p *Postgres) Close() {
	if filepath.Base(p.program) == "pgbouncer" {
		p.server.Kill()
	}
	p.Kill()
	p.port.Release()
	_ = os.RemoveAll(p.dir)
}

// URL is a role's way to this server.
func (p *Postgres) URL(role string) string { return PostgresURL(p.Addr, role) }

// Exec runs statements as the superuser, and returns their rows. It uses psql, so that the
// modules which share this rig don't need pgx.
func (p *Postgres) Exec(ctx context.Context, sql string) (string, error) {
	return p.run(ctx, "psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--dbname="+p.URL(PostgresAdmin), "--command="+sql)
}

// Role makes a role with a schema of the same name, which is then where its tables go.
func (p *Postgres) Role(ctx context.Context) (string, error) {
	role := "r" + strings.ToLower(rand.Text()[:12])
	_, err := p.Exec(ctx, fmt.Sprintf("CREATE ROLE %[1]s LOGIN PASSWORD '%[2]s'; CREATE SCHEMA AUTHORIZATION %[1]s", role, PostgresPassword))
	return role, err
}
