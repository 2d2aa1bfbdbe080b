package clientgo

import "errors"

// leadWithRecovery shuts the gate where lead would give up, and opens it again if
// the lock turns out to be still its own. Nothing shuts it on time after a pause.
func (e *elector) leadWithRecovery() {
	for !e.host.ShuttingDown() {
		if !e.renew(e.tryOwn) {
			if e.host.SetGate(false); !e.recover() {
				return
			}
			e.host.SetGate(true)
		}
		e.host.Sleep(e.host.Now() + e.RetryPeriod)
	}
	e.host.SetGate(false)
}

// recover has no RecoveryDeadline, as by default.
func (e *elector) recover() bool {
	for !e.host.ShuttingDown() {
		if result := e.tryOwn(Limit{Deadline: e.host.Now() + e.RenewDeadline, Shutdown: true}); result != failed {
			return result == written
		}
		e.host.Sleep(e.host.Now() + e.RetryPeriod)
	}
	return false
}

// tryOwn makes one attempt to renew, and never acquires.
func (e *elector) tryOwn(limit Limit) outcome {
	next := e.nextRecord()
	if e.updateUnread(&next, limit) == written {
		return written
	}
	stored, err := e.read(limit)
	switch {
	case errors.Is(err, ErrNotFound), err == nil && !e.holds():
		return lost
	case err != nil:
		return failed
	}
	next.Acquired, next.Transitions = stored.Acquired, stored.Transitions
	return e.wrote(next, e.lock.update(next, limit))
}
