// Package group makes every decision of a replica in a group of shards. Like package
// machine, whose elections it runs for the seats, it has no goroutine, clock or I/O.
package group

import "github.com/leasehold/leasehold/internal/machine"

// Machine is one replica during one Run.
type Machine struct{ out Output }

// New returns a machine that starts with its first step, a Wake.
func New(Config) *Machine { return &Machine{} }

// Step takes the time and one event. It must not be called after an Exit.
func (m *Machine) Step(_ machine.Now, event Event) *Output {
	if m.out.Wake = machine.Never; event.Kind == machine.Shutdown {
		m.out.Exit = machine.ExitShutdown
	}
	return &m.out
}

// Table is the newest one, or nil if the record has none to go by. It may be kept and shared
// with other goroutines, and the pointer changes only when the record does.
func (m *Machine) Table() *Table { return nil }

// Seat is the number of this replica's seat in Table, or zero.
func (m *Machine) Seat() int { return 0 }

// Wait says why the replica can have no shards.
func (m *Machine) Wait() Wait { return Wait{} }

// Err is the latest failure of the table or of the replica's own seat, until that answers again.
func (m *Machine) Err() error { return nil }

// Working lists the shards whose work has yet to return, in order.
func (m *Machine) Working() []int { return nil }
