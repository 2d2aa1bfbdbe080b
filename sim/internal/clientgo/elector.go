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

// Run campaigns and leads once. It returns at shutdown, or when a renewal has
// failed for RenewDeadline.
func Run(cfg Config, host Host) {
	e := &elector{Config: cfg, host: host}
	e.lock = lock{cfg: &e.Config, host: host}
	for !e.try(Limit{Deadline: Never, Shutdown: true}) {
		if host.ShuttingDown() {
			return
		}
		host.Sleep(host.Now() + host.Jitter(e.RetryPeriod, e.RetryPeriod*22/10))
	}
	host.Lead()
	for !host.ShuttingDown() && e.renew() {
		host.Sleep(host.Now() + e.RetryPeriod)
	}
	if e.ReleaseOnCancel {
		e.release()
	}
}

// renew keeps trying until RenewDeadline, even after it has seen another holder.
func (e *elector) renew() bool {
	limit := Limit{Deadline: e.host.Now() + e.RenewDeadline, Shutdown: true}
	ticksFrom := e.host.Now()
	for first := true; ; first = false {
		after := e.host.Now()
		if e.try(limit) {
			return true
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

// try makes one attempt to acquire or renew. It judges by the time at its start.
func (e *elector) try(limit Limit) bool {
	now, wall := e.host.Now(), e.host.Wall()
	next := Record{Holder: e.Identity, Seconds: int(e.LeaseDuration / time.Second), Acquired: wall, Renewed: wall}
	written := func(err error) bool {
		if err == nil {
			e.learn(next)
		}
		return err == nil
	}

	if e.Version >= updateFirstSince && e.holds() && !e.expired(now) {
		next.Acquired, next.Transitions = e.known.Acquired, e.known.Transitions
		if written(e.lock.update(next, limit)) {
			return true
		}
	}
	stored, looks, err := e.lock.get(limit)
	if err != nil {
		return errors.Is(err, ErrNotFound) && written(e.lock.create(next, limit))
	}
	if looks != e.lastRead {
		e.learn(stored)
		e.lastRead = looks
	}
	switch {
	case e.holds():
		next.Acquired, next.Transitions = stored.Acquired, stored.Transitions
	case stored.Holder == "" || e.expired(now):
		next.Transitions = stored.Transitions + 1
	default:
		return false
	}
	return written(e.lock.update(next, limit))
}

// release blanks the lock if the elector last knew itself as the holder, whoever
// holds it now.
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
		if !e.holds() {
			return
		}
		wall := e.host.Wall()
		err := e.lock.update(Record{Seconds: 1, Acquired: wall, Renewed: wall, Transitions: last.Transitions}, limit)
		if e.Version < releaseRetriesSince || !errors.Is(err, ErrConflict) {
			return
		}
	}
}
