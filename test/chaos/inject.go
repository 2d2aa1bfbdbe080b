package chaos

import (
	"context"
	"fmt"

	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// open starts the processes with a story that depends on no timing. The first
// leads alone and is told to shut down, but its drain never ends. It is frozen
// until another works, and then thawed. A library that neither holds the lock
// during a drain nor tells the drain of its loss is certain to have two workers.
func (c *contest) open(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	last := &c.seats[processes-1]
	config := last.config
	config.Drain = relay.Forever
	first, err := c.fleet.Start(c.program, config)
	if err != nil {
		return err
	}
	if _, _, err := c.fleet.AwaitLeader(ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, first.Log())
	}
	_ = first.Terminate()
	for i := range processes - 1 {
		if err := c.fill(&c.seats[i]); err != nil {
			return err
		}
	}
	proc.Sleep(ctx, lease*4/3)
	_ = first.Pause() // fails only if it has exited, as it may after a lapse
	if _, _, err := c.fleet.Await(ctx, func(s history.Span) bool { return s.Worker != first.Name }); err != nil {
		return err
	}
	thawed := history.Now()
	_ = first.Resume()
	// Either it exits, which ends the wait, or it takes another step.
	go func() { <-first.Done(); cancel() }()
	_, _, _ = c.fleet.Await(ctx, func(s history.Span) bool { return s.Worker == first.Name && s.End > thawed })
	first.Crash()
	return c.fill(last)
}

// suffer injects a fault, and returns once it is healed.
func (c *contest) suffer(ctx context.Context, f fault) error {
	s := c.pick(f)
	defer s.busy[f.layer].Unlock()
	if f.layer == networkLayer {
		c.disturbNetwork(ctx, s, f)
		return nil
	}
	return c.disturbProcess(ctx, s, f)
}

// meetNewcomer deletes the lock behind everybody's back, and starts a process that
// never saw it.
func (c *contest) meetNewcomer(ctx context.Context, f fault, remove func(context.Context, worker.Lock) error) error {
	// The others in a mixed election take a missing record at once.
	if c.mixed {
		return nil
	}
	c.mu.Lock()
	newcomer := &c.seats[1+c.leading%(processes-1)]
	c.mu.Unlock()
	newcomer.worker.Crash()
	for i := range c.seats {
		for _, r := range c.seats[i].relays {
			if &c.seats[i] != newcomer {
				r.Cut()
				defer r.Heal()
			}
		}
	}
	for _, lock := range newcomer.config.Locks {
		if err := remove(ctx, lock); err != nil {
			return err
		}
	}
	defer proc.Sleep(ctx, f.lasts)
	return c.fill(newcomer)
}

// pick locks the fault's target, or the next seat that has no fault in that layer.
func (c *contest) pick(f fault) *seat {
	target := f.target
	if target == leader {
		c.mu.Lock()
		target = c.leading
		c.mu.Unlock()
	}
	for i := range processes {
		next := (target + i) % processes
		if spared := next == survivor && f.layer == processLayer && f.kind != pause; !spared && c.seats[next].busy[f.layer].TryLock() {
			return &c.seats[next]
		}
	}
	s := &c.seats[max(target, survivor+1)]
	s.busy[f.layer].Lock()
	return s
}

func (c *contest) disturbProcess(ctx context.Context, s *seat, f fault) error {
	w := s.worker
	if w.Exited() {
		return nil // replaceExited judges it
	}
	switch f.kind {
	case pause:
		_ = w.Pause()
		proc.Sleep(ctx, f.lasts)
		_ = w.Resume()
		return nil
	case shutdown:
		w.Stop(patience)
		c.judgeExit(w, true)
	case kill:
		w.Kill()
	default:
		w.Crash()
	}
	proc.Sleep(ctx, f.lasts/4)
	return c.fill(s)
}

func (c *contest) disturbNetwork(ctx context.Context, s *seat, f fault) {
	each := func(do func(*relay.TCP)) {
		for _, r := range s.relays {
			do(r)
		}
	}
	rest := f.lasts
	switch f.kind {
	case silence:
		each((*relay.TCP).Silence)
		return
	case reset:
		each((*relay.TCP).Reset)
		return
	case refuse:
		each((*relay.TCP).Refuse)
	case delay:
		each(func(r *relay.TCP) { r.Delay(f.lag/2, f.lag/2) })
	case lateReplies:
		// One renewal gets through, and its reply comes only just in time. A term
		// that counted from the reply would outlive the lease.
		lag := timings.RenewDeadline * 19 / 20
		each(func(r *relay.TCP) { r.Delay(0, lag) })
		proc.Sleep(ctx, timings.RetryPeriod)
		each(func(r *relay.TCP) { r.Delay(lease, lag) })
		proc.Sleep(ctx, lag)
		each(func(r *relay.TCP) { r.Cut(); r.Delay(0, 0) })
		rest = lease
	case cutEndpoint:
		s.relays[f.endpoint].Cut()
	default:
		for shard := range c.leaderships() {
			defer c.resources[shard].cut(s)()
		}
		each((*relay.TCP).Cut)
	}
	proc.Sleep(ctx, rest)
	each((*relay.TCP).Heal)
}
