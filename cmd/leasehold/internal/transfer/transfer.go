// Package transfer asks for a lock to be handed over, and sees what comes of it. The
// candidates do the rest, by rule 15.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/printable"
)

// Order is one transfer.
type Order struct {
	// To is the successor's identity, or empty for any.
	To string
	// Timeout bounds each answer, and Wait the drain.
	Timeout, Wait time.Duration
}

// maxConflicts bounds the race with the holder's renewals.
const maxConflicts = 8

// Carry tells out of the steps, and fails unless the successor holds the lock in the end.
func (o Order) Carry(ctx context.Context, readers []*survey.Reader, out io.Writer) error {
	board, err := choose(readers)
	if err != nil {
		return err
	}
	before := board.Record
	if o.To != "" && before.Identity() == o.To {
		fmt.Fprintf(out, "%s holds %s already.\n", name(o.To), board.Lock)
		return nil
	}
	if !machine.Yields(&board.Observation) {
		return refusal(&board.Snapshot)
	}
	successor, err := o.ask(ctx, board, &before)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s is ready. Waiting for %s to finish its work.\n", name(cmp.Or(successor, "Another replica")), name(before.Identity()))

	following := func(snapshots []survey.Snapshot) bool {
		return slices.ContainsFunc(snapshots, func(s survey.Snapshot) bool { return s.Err != nil || s.Holder == before.Holder }) ||
			!slices.ContainsFunc(snapshots, func(s survey.Snapshot) bool { return s.State == driver.Held })
	}
	survey.Observe(ctx, readers, o.Wait, following)
	return o.report(survey.Snapshots(readers), &before, successor, out)
}

// choose returns the store to ask in: the first that has a holder.
func choose(readers []*survey.Reader) (*survey.Reader, error) {
	board := readers[0]
	for _, r := range slices.Backward(readers) {
		if r.Err != nil {
			return nil, fmt.Errorf("can't read %s: %w", r.Lock, r.Err)
		}
		if r.State == driver.Held && board.State == driver.Held && r.Holder != board.Holder {
			return nil, fmt.Errorf("%s is held by %s and %s by %s; leasehold doctor says what to do about that", board.Lock, name(board.Identity()), r.Lock, name(r.Identity()))
		}
		if r.State == driver.Held {
			board = r
		}
	}
	return board, nil
}

func refusal(s *survey.Snapshot) error {
	switch {
	case s.Pulse == survey.Shared:
		return fmt.Errorf("%s is a group of shards, which balances itself; stop a replica to move its shards", s.Lock)
	case s.State != driver.Held:
		return fmt.Errorf("nobody holds %s, as its record is %s; a candidate that runs takes it by itself", s.Lock, s.State)
	case !s.Native:
		return fmt.Errorf("%s is held by %s with another library, which reads no requests; stop that replica to move the lock", s.Lock, name(s.Identity()))
	default:
		return fmt.Errorf("%s is held by %s with a version of leasehold that reads no requests; upgrade or stop that replica", s.Lock, name(s.Identity()))
	}
}

// ask returns once a successor has answered, with its name unless the lock has moved on meanwhile.
func (o Order) ask(ctx context.Context, board *survey.Reader, before *driver.Record) (successor string, err error) {
	asked := &driver.Request{Token: before.Token, Stage: driver.Asked, Successor: o.To, Writer: rand.Uint64N(1 << 52)}
	ours := func(seen *driver.Observation) bool {
		r := machine.RequestIn(seen)
		return seen.Holder == before.Holder && r != nil && r.Writer == asked.Writer
	}
	free := func(seen *driver.Observation) bool {
		return seen.Holder == before.Holder && !machine.Demands(machine.RequestIn(seen)) && !ours(seen)
	}
	seen, failure := o.write(ctx, board, board.Observation, asked, free)
	if failure == nil && ours(&seen) {
		survey.Observe(ctx, []*survey.Reader{board}, o.Timeout, func(now []survey.Snapshot) bool {
			return now[0].Err != nil || now[0].Revision < seen.Revision || ours(&now[0].Observation)
		})
	}
	// Even after an interrupt, or a write of unknown outcome.
	ctx = context.WithoutCancel(ctx)
	withdrawn := false
	if seen, err = survey.Within(ctx, o.Timeout, board.Get); err == nil {
		seen, err = o.write(ctx, board, seen, nil, func(seen *driver.Observation) bool { withdrawn = withdrawn || ours(seen); return ours(seen) })
	}
	r := machine.RequestIn(&seen)
	switch {
	case failure != nil:
		return "", fmt.Errorf("can't store the request in %s: %w", board.Lock, failure)
	case err != nil:
		return "", fmt.Errorf("can't tell what became of the request in %s, which candidates may answer for a lease duration: %w", board.Lock, err)
	case machine.Demands(r) && seen.Token == before.Token && o.To != "" && r.Successor != o.To:
		return "", fmt.Errorf("%s is already being handed to %s; try again after that", board.Lock, name(r.Successor))
	case machine.Demands(r) && seen.Token == before.Token:
		return r.Successor, nil
	case seen.Holder != before.Holder:
		return o.To, nil
	case !withdrawn:
		return "", fmt.Errorf("another request has replaced this one in %s; try again", board.Lock)
	default:
		who := "no other replica"
		if o.To != "" {
			who = "no replica named " + name(o.To)
		}
		return "", fmt.Errorf("%s answered, so %s keeps %s; a successor must be running, healthy and eligible, on a version of leasehold that reads requests", who, name(before.Identity()), board.Lock)
	}
}

// write stores r for as long as wanted holds, and returns the newest state.
func (o Order) write(ctx context.Context, board *survey.Reader, seen driver.Observation, r *driver.Request, wanted func(*driver.Observation) bool) (driver.Observation, error) {
	requester, ok := board.Conn.(driver.Requester)
	if !ok {
		return seen, errors.New("the store keeps no requests")
	}
	for conflicts := 0; wanted(&seen); conflicts++ {
		next, err := survey.Within(ctx, o.Timeout, func(ctx context.Context) (driver.Observation, error) { return requester.Request(ctx, seen, r) })
		if !errors.Is(err, driver.ErrConflict) || conflicts == maxConflicts {
			return next, err
		}
		if seen, err = survey.Within(ctx, o.Timeout, board.Get); err != nil {
			return seen, err
		}
	}
	return seen, nil
}

func (o Order) report(snapshots []survey.Snapshot, before *driver.Record, successor string, out io.Writer) error {
	var now *survey.Snapshot
	for i := range snapshots {
		switch s := &snapshots[i]; {
		case s.Err != nil:
			return fmt.Errorf("the handover has begun, but %s can't be read any more: %w", s.Lock, s.Err)
		case s.Holder == before.Holder:
			return fmt.Errorf("%s still holds %s; the request stands, and it hands over once its work has returned", name(before.Identity()), s.Lock)
		case s.State == driver.Held && now == nil:
			now = s
		}
	}
	switch {
	case now == nil:
		return fmt.Errorf("%s has let go of %s, and nobody has taken it yet", name(before.Identity()), snapshots[0].Lock)
	case now.Identity() == before.Identity() && successor != before.Identity():
		return fmt.Errorf("%s has taken %s back, as the successor didn't come", name(now.Identity()), now.Lock)
	case o.To != "" && now.Identity() != o.To:
		return fmt.Errorf("%s went to %s, as %s didn't take it in time", now.Lock, name(now.Identity()), name(o.To))
	}
	fmt.Fprintf(out, "%s now holds %s.\n", name(now.Identity()), now.Lock)
	if machine.Yields(&now.Observation) && before.Card.Priority > now.Card.Priority {
		fmt.Fprintf(out, "%s has a higher priority, and asks for it back in about %s unless it is stopped or made ineligible.\n", name(before.Identity()), now.Card.Settle)
	}
	return nil
}

func name(identity string) string { return printable.Short(identity) }
