package operator

import (
	"context"
	"errors"
	"fmt"

	"github.com/leasehold/leasehold/election"
)

func (m *electedManager) campaign(ctx context.Context) error {
	running, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	defer context.AfterFunc(m.aborted, func() { leave(nil) })()
	work := func(ctx context.Context, index int, term *election.Term) error {
		if index == leadPost {
			return m.lead(running, ctx, term, leave)
		}
		return m.hold(ctx, index, term)
	}
	var err error
	if m.group == nil {
		err = m.elector.Run(running, func(ctx context.Context, term *election.Term) error { return work(ctx, leadPost, term) })
	} else {
		m.awaitCaches(running)
		err = m.group.Run(running, work)
	}
	// A stock manager would meet an error with a graceful shutdown, or during one just log it.
	if err != nil {
		m.abort(fmt.Errorf("leader election lost: %w", err))
	} else if cause := context.Cause(running); errors.Is(cause, election.ErrLost) {
		m.abort(cause)
	}
	return nil
}

// hold is the work of one term of a post. It returns when ctx has ended and the steps have.
func (m *electedManager) hold(ctx context.Context, index int, term *election.Term) error {
	// First, so that each request either finds the post held or is among those queued again.
	m.posts[index].held.Store(&ctx)
	for _, c := range m.gatedControllers() {
		c.requeue(index)
	}
	return m.posts[index].gate.Open(ctx, term)
}

// lead holds the lead, and acts on its loss without waiting for the steps. If a handover
// is fatal it calls leave, so that the lock is released before the process exits.
func (m *electedManager) lead(running, ctx context.Context, term *election.Term, leave context.CancelCauseFunc) (err error) {
	m.mu.Lock()
	select {
	case <-m.elected: // The last term's end was fatal.
	default:
		close(m.elected)
	}
	m.mu.Unlock()

	drained := make(chan struct{})
	go func() {
		defer close(drained)
		err = m.hold(ctx, leadPost, term)
	}()
	select {
	case <-drained:
	case <-term.Context().Done():
	}
	if cause := context.Cause(term.Context()); errors.Is(cause, election.ErrLost) {
		m.stepDown(cause, m.abort)
	} else if running.Err() == nil {
		m.stepDown(fmt.Errorf("%w: it was handed to another replica", election.ErrLost), leave)
	}
	<-drained
	return err
}

// stepDown calls end, unless all that the manager leads can wait for another term.
func (m *electedManager) stepDown(cause error, end context.CancelCauseFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case len(m.controllers) == 0:
		end(fmt.Errorf("leader election lost: %w", cause))
	case m.mortal != "":
		end(fmt.Errorf("leader election lost: %w; the gated controllers would have carried on, but %s", cause, m.mortal))
	default:
		m.elected = make(chan struct{})
	}
}

func (m *electedManager) gatedControllers() []*gatedReconciler {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.controllers
}
