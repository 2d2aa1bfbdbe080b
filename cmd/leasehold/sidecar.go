package main

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/election"
)

// sidecar answers for an application that it can't stop. That may begin a step
// whenever /leader says yes, and has the stop margin to finish it.
type sidecar struct {
	elector *election.Elector
	// margin is that of the shortest lease, which is all that the application can count on.
	margin time.Duration

	leaving, steppingDown atomic.Bool
	// ledUntil is when the latest term ended, if one has.
	ledUntil atomic.Pointer[time.Time]
}

// ServeHTTP serves /leader.
func (s *sidecar) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.leaving.Load():
		http.Error(w, "not leading: shutting down", http.StatusServiceUnavailable)
	case s.steppingDown.Load():
		http.Error(w, "not leading: stepping down", http.StatusServiceUnavailable)
	default:
		s.elector.LeaderHandler().ServeHTTP(w, r)
	}
}

// stepDown says no for the rest of the term, and returns once the last step must be over.
func (s *sidecar) stepDown(term *election.Term) {
	s.steppingDown.Store(true)
	select {
	case <-time.After(s.margin):
	case <-term.Context().Done():
	}
}

func (s *sidecar) termBegan() { s.steppingDown.Store(false) }

func (s *sidecar) termEnded() { s.ledUntil.Store(new(time.Now())) }

// leave turns /leader to no for good, and calls stop once the last step must be over.
func (s *sidecar) leave(logger election.Logger, stop func()) {
	if s.leaving.Swap(true) {
		return
	}
	var wait time.Duration
	if state := s.elector.Status().State; state == election.Leading || state == election.Draining || state == election.Stopping {
		wait = s.margin
	} else if ended := s.ledUntil.Load(); ended != nil {
		wait = s.margin - time.Since(*ended)
	}
	if wait > 0 {
		logger.Info("stopping once the application has had time to finish its step", "wait", wait.Round(time.Millisecond).String())
	}
	time.AfterFunc(wait, stop)
}
