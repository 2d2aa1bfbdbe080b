package clientgo

import (
	"errors"
	"time"
)

type elector struct {
	Config
	host Host
	lock lock

	// known is the record last read or written, and knownSince when the reply came.
	known      Record
	knownSince time.Duration
	// lastRead is what the last read looked like. Writes don't update it.
	lastRead fingerprint
}

// outcome is that of one attempt.
type outcome uint8

const (
	failed outcome = iota
	written
	// lost means that trying again is of no use.
	lost
)

// Run campaigns and leads once. It returns at shutdown, or when a renewal has
// failed for RenewDeadline; with Recovery, when the lock is another's or is gone.
func Run(cfg Config, host Host) {
	e := &elector{Config: cfg, host: host}
	e.lock = lock{cfg: &e.Config, host: host}
	for e.try(Limit{Deadline: Never, Shutdown: true}) != written {
		if host.ShuttingDown() {
			return
		}
		host.Sleep(host.Now() + host.Jitter(e.RetryPeriod, e.RetryPeriod*22/10))
	}
	if host.Lead(); e.Recovery {
		e.leadWithRecovery()
	} else {
		e.lead()
	}
	if e.ReleaseOnCancel {
		e.release()
	}
}

// lead keeps trying until RenewDeadline, even after it has seen another holder.
func (e *elector) lead() {
	for !e.host.ShuttingDown() && e.renew(e.try) {
		e.host.Sleep(e.host.Now() + e.RetryPeriod)
	}
}

// renew makes attempts for up to RenewDeadline.
func (e *elector) renew(try func(Limit) outcome) bool {
	limit := Limit{Deadline: e.host.Now() + e.RenewDeadline, Shutdown: true}
	ticksFrom := e.host.Now()
	for first := true; ; first = false {
		after := e.host.Now()
		if result := try(limit); result != failed {
			return result == written
		}
		if e.Version < keepsTicksSince {
			if after = e.host.Now(); first {
				ticksFrom = after
			}
		}
		next := after + e.RetryPeriod - (after-ticksFrom)%e.RetryPeriod
		e.host.Sleep(min(next, limit.Deadline))
		if limit.Reached(e.host) {
			return false
		}
	}
}

// Reached reports whether the wait is over.
func (l Limit) Reached(host Host) bool {
	return host.Now() >= l.Deadline || l.Shutdown && host.ShuttingDown()
}

// holds goes by the name alone.
func (e *elector) holds() bool { return e.known.Holder == e.Identity }

func (e *elector) expired(now time.Duration) bool {
	wait := e.LeaseDuration
	if e.Version >= RecordDurationSince {
		wait = time.Duration(e.known.Seconds) * time.Second
	}
	return now >= e.knownSince+wait
}

func (e *elector) learn(record Record) { e.known, e.knownSince = record, e.host.Now() }

func (e *elector) nextRecord() Record {
	wall := e.host.Wall()
	return Record{Holder: e.Identity, Seconds: int(e.LeaseDuration / time.Second), Acquired: wall, Renewed: wall}
}

func (e *elector) wrote(record Record, err error) outcome {
	if err != nil {
		return failed
	}
	e.learn(record)
	return written
}

// updateUnread renews without a read, if the elector thinks that it still holds the lock.
// What it changes in next stays, even if the write fails.
func (e *elector) updateUnread(next *Record, limit Limit) outcome {
	if e.Version < updateFirstSince || !e.holds() || e.expired(e.host.Now()) {
		return failed
	}
	next.Acquired, next.Transitions = e.known.Acquired, e.known.Transitions
	return e.wrote(*next, e.lock.update(*next, limit))
}

func (e *elector) read(limit Limit) (Record, error) {
	stored, looks, err := e.lock.get(limit)
	if err == nil && looks != e.lastRead {
		e.learn(stored)
		e.lastRead = looks
	}
	return stored, err
}

// try makes one attempt to acquire or renew. It judges by the time at its start.
func (e *elector) try(limit Limit) outcome {
	now, next := e.host.Now(), e.nextRecord()
	if e.updateUnread(&next, limit) == written {
		return written
	}
	stored, err := e.read(limit)
	switch {
	case errors.Is(err, ErrNotFound):
		return e.wrote(next, e.lock.create(next, limit))
	case err != nil:
		return failed
	case e.holds():
		next.Acquired, next.Transitions = stored.Acquired, stored.Transitions
	case stored.Holder == "" || e.expired(now):
		next.Transitions = stored.Transitions + 1
	default:
		return failed
	}
	return e.wrote(next, e.lock.update(next, limit))
}

// release blanks the lock if the elector last knew itself as the holder: up to v0.37,
// whoever holds it now.
func (e *elector) release() {
	limit := Limit{Deadline: Never}
	if e.Version >= releaseTimeoutSince {
		limit.Deadline = e.host.Now() + e.RenewDeadline
	}
	for {
		last := e.known
		if e.Version >= releaseReadsSince {
			var err error
			if last, _, err = e.lock.get(limit); err != nil {
				return
			}
		}
		if !e.holds() || e.Version >= releaseChecksSince && last.Holder != e.Identity {
			return
		}
		wall := e.host.Wall()
		err := e.lock.update(Record{Seconds: 1, Acquired: wall, Renewed: wall, Transitions: last.Transitions}, limit)
		if e.Version < releaseRetriesSince || !errors.Is(err, ErrConflict) {
			return
		}
	}
}
