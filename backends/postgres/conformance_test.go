package postgres_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/locktest"
	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestConformance(t *testing.T) {
	testenv.NeedsServers(t)
	for route, addr := range map[string]string{"direct": server.Addr, "through PgBouncer": bouncer.Addr} {
		t.Run(route, func(t *testing.T) {
			shared := tenantOn(t, server)
			locktest.TestStore(t, func(t *testing.T) locktest.Subject {
				wire, err := relay.NewTCP(addr)
				require.NoError(t, err)
				t.Cleanup(wire.Close)
				lock, err := postgres.New(testenv.PostgresURL(wire.Addr(), shared.role), t.Name())
				require.NoError(t, err)
				onRow := func(sql string) (string, error) { return shared.exec(sql + " WHERE name = '" + t.Name() + "'") }
				set := func(record string) error {
					_, err := onRow("UPDATE leasehold_locks SET revision = revision + 1, record = " + record)
					return err
				}
				return locktest.Subject{
					Store:  lock.Stores()[0],
					Delete: func() error { _, err := onRow("DELETE FROM leasehold_locks"); return err },
					Blank:  func() error { return set("record::jsonb - 'holder'") },
					Garble: func(text string) error { return set("'" + text + "'") },
					Backup: func() (func() error, error) {
						row, err := onRow("SELECT format('(%s, %s, %L)', term, revision, record) FROM leasehold_locks")
						return func() error {
							_, err := onRow(fmt.Sprint("UPDATE leasehold_locks SET (term, revision, record) = ", row))
							return err
						}, err
					},
					Disconnect: func() error { wire.Reset(); return nil },
					Stall:      func() error { wire.Cut(); return nil },
					// An empty record is garbled, and no other library has this format.
					Waive: []locktest.Hook{locktest.Wipe, locktest.Usurp},
				}
			})
		})
	}
}
