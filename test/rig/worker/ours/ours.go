// Package ours is the worker that leasehold elects, without its stores. A program names
// those, so that its memory can be compared with that of a peer which has only one.
package ours

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Stores opens each kind of lock that a program has.
type Stores map[string]func(*worker.Candidate, worker.Lock) (election.Lock, error)

// Campaign is a [worker.Campaign].
func (s Stores) Campaign(ctx context.Context, c *worker.Candidate) error {
	lock, err := s.open(c)
	switch {
	case err != nil:
		return err
	case c.Shards > 0:
		return joinGroup(ctx, c, lock)
	case c.Gated:
		return campaignGated(ctx, c, lock)
	}
	elector, err := newElector(c, lock)
	if err != nil {
		return err
	}
	for {
		err := elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
			c.WorkOn(ctx, 0, workerTerm(term))
			return nil
		})
		// On a starved machine even this work can be late. In a crowd that is a loss like any other.
		if !c.Crowded || !errors.Is(err, election.ErrOverrun) {
			return err
		}
		time.Sleep(c.RetryPeriod)
	}
}

func configOf(c *worker.Candidate) election.Config {
	config := election.Config{
		Identity: c.Identity, Priority: c.Priority,
		LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline, RetryPeriod: c.RetryPeriod, MaxLeaseDuration: c.MaxLeaseDuration,
	}
	if c.Crowded {
		config.Logger, config.NoProofOfDeath = slog.New(slog.DiscardHandler), true
	}
	return config
}

func newElector(c *worker.Candidate, lock election.Lock) (*election.Elector, error) {
	return election.New(lock, configOf(c))
}

func (s Stores) open(c *worker.Candidate) (_ election.Lock, err error) {
	members := make([]election.Lock, len(c.Locks))
	for i, lock := range c.Locks {
		open := s[lock.Kind]
		if open == nil {
			return nil, fmt.Errorf("unknown kind of lock %q", lock.Kind)
		}
		if members[i], err = open(c, lock); err != nil {
			return nil, err
		}
	}
	if len(members) == 1 {
		return members[0], nil
	}
	return multi.New(members...)
}

func workerTerm(term *election.Term) worker.Term {
	return worker.Term{Token: term.Token(), Valid: term.Valid, Over: term.Context().Done()}
}
