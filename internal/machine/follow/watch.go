package follow

import (
	"cmp"
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/machine/tick"
	"github.com/leasehold/leasehold/internal/timing"
)

// Watch is a store's stream of changes.
type Watch struct {
	t *tick.Tick
	// Request is the open watch, or zero, and Query how it was asked for.
	Request uint64
	Query   safety.Query
	// GivenUp is a watch that has yet to be cancelled, or zero.
	GivenUp uint64

	opened time.Duration
	// delivered is set once the open watch has sent an event.
	delivered bool
	// owedSince is since when it is known to be behind, or Never.
	owedSince time.Duration

	openAt, backoff time.Duration
	refused         bool
	// excusedUntil is the end of the time in which denials are put down to a restart.
	// It is Never from a watch's delivery until the next denial.
	excusedUntil time.Duration
}

// NewWatch returns a watch that has yet to be opened.
func NewWatch(t *tick.Tick) Watch { return Watch{t: t} }

// Live reports whether a watch is open and isn't known to be behind.
func (w *Watch) Live() bool { return w.Request != 0 && w.owedSince == timing.Never }

// Owes notes a change that the watch has yet to deliver.
func (w *Watch) Owes() { w.owedSince = min(w.owedSince, w.t.Now) }

// Review gives up a watch that has been behind for a window.
func (w *Watch) Review() {
	if w.Request != 0 && !w.Live() && w.t.Due(w.owedSince+w.t.Window) {
		w.Restart()
	}
}

// Due reports whether to open a watch now.
func (w *Watch) Due() bool { return w.Request == 0 && w.t.Due(w.openAt) }

// Opened notes the request for one.
func (w *Watch) Opened(request uint64, query safety.Query) {
	w.Request, w.Query, w.opened, w.owedSince, w.delivered = request, query, w.t.Now, w.t.Now, false
	w.t.WakeAt(w.owedSince + w.t.Window)
}

// Restart gives up the open watch, if any, for a new one.
func (w *Watch) Restart() {
	w.GivenUp, w.Request = cmp.Or(w.Request, w.GivenUp), 0
	w.RetryNow()
}

// RetryNow ends a backoff whose cause has probably gone.
func (w *Watch) RetryNow() {
	if !w.refused {
		w.openAt = 0
	}
}

// Delivered notes an event, and reports whether it is the watch's first.
func (w *Watch) Delivered() (first bool) {
	first = !w.delivered
	w.delivered, w.owedSince, w.refused, w.excusedUntil = true, timing.Never, false, timing.Never
	return first
}

// Ended plans the next watch, and reports whether err is news of a missing permission.
func (w *Watch) Ended(err error) (denied bool) {
	t := w.t
	w.Request = 0
	_, denied = errors.AsType[*driver.DeniedError](err)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		w.openAt, w.refused = timing.Never, true
	case denied && t.Now < w.excusedUntil:
		w.excusedUntil = min(w.excusedUntil, t.Now+t.StartUpTime())
		w.openAt = w.excusedUntil
	case denied:
		denied, w.openAt, w.refused = !w.refused, t.Now+tick.AskAgainAfter, true
		return denied
	case w.delivered && t.Now >= w.opened+t.RetryPeriod:
		w.openAt, w.backoff = t.Now+t.Jitter(t.LeastGap()), 0
	default:
		w.backoff = min(max(2*w.backoff, t.RetryPeriod/4), 2*t.LeaseDuration)
		w.openAt = t.Now + w.backoff - t.Jitter(w.backoff/4)
		if throttled, ok := errors.AsType[*driver.ThrottledError](err); ok {
			w.openAt += min(throttled.RetryAfter, t.LeaseDuration)
		}
	}
	return false
}
