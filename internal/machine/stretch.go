package machine

import "time"

// followWish has timeouts and patience follow the lease that is wished for.
func (m *Machine) followWish() {
	if m.t.MaxLeaseDuration != 0 {
		m.t.Lease = m.stretch.Wish(m.t.Now)
		m.t.Window = m.t.Stretched(m.t.Lease).Window()
	}
}

// nextLease is the lease for a write to s. One that has to shrink does so by as much
// as the time since the last write allows, in whole seconds.
func (m *Machine) nextLease(s *store) time.Duration {
	left := s.Promised() - m.t.Now
	if left <= m.t.Window {
		return m.t.Lease
	}
	least := float64(left) * float64(m.t.LeaseDuration) / float64(m.t.Timings.Window())
	return (time.Duration(least) + time.Second + time.Millisecond).Truncate(time.Second)
}

// mayOverlap is false for a write that needn't depend on less than the exact version
// yet, where that would mean storing the maximum.
func (m *Machine) mayOverlap(s *store) bool {
	if s.overlap.Denied(&m.t) {
		return false
	}
	return !s.Stretches() || !s.Held() || s.pace.Endangered() || m.t.Lease == m.t.MaxLeaseDuration
}

// Lease is the lease duration in force for the open claim, and otherwise the configured one.
func (m *Machine) Lease() time.Duration {
	if m.candidate.Claiming() {
		return m.candidate.Duration()
	}
	return m.t.LeaseDuration
}
