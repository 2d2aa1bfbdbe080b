package machine

import (
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine/safety"
)

// observed acts on what an observation meant. prev and wasOwn are from before it.
func (m *Machine) observed(s *store, prev *driver.Observation, wasOwn bool, news *safety.News) {
	m.confirmed(s, news.Confirmed)
	if news.Tampering != 0 {
		m.notifyAbout(s, Notice{Kind: Tampered, Cause: news.Tampering})
	}
	if !news.Believed {
		return
	}
	s.unsure = s.unsure && !news.Changed
	// Others' writes say nothing about our permissions.
	if news.Changed && !s.fault.denied {
		m.clearFault(s, nil)
	}
	s.notePulse(m.t.Now, prev, news)
	m.noteRequest(s, prev, s.follow.SeenAt())
	if s.follow.Believed(prev, news) {
		m.checkIdentity(s)
	}
	if seen := s.Seen(); news.NewHolder {
		if s.duplicateTold = false; wasOwn && seen.State == driver.Released && !s.Held() {
			m.notifyAbout(s, Notice{Kind: Released, Token: seen.Token})
		}
		if s.Unvouched(m.t.Now) == seen {
			s.lookBack = lookBack{claimed: seen}
		}
		m.resetBackoffIfSettled()
	}
}

// checkIdentity follows a sign of the holder's life. Without one, our name in the
// record may be that of the process before us.
func (m *Machine) checkIdentity(s *store) {
	if seen := s.Seen(); !s.Own() && !s.duplicateTold && seen.State == driver.Held && seen.Identity() == m.identity {
		s.duplicateTold = true
		m.notifyAbout(s, Notice{Kind: DuplicateIdentity})
	}
}

func (m *Machine) probed(s *store, holder string, proof Proof) {
	if proof == Dead { // bug:living-is-dead
		s.ProvenDead(holder)
	}
	if holder == s.Seen().Holder {
		if s.follow.Probed(proof == Living); proof == Living {
			m.checkIdentity(s)
		}
	}
}

func (m *Machine) nextRead(s *store) time.Duration {
	leaving := m.Phase() == Leaving
	var at time.Duration
	switch {
	case leaving && !s.Own() && !s.unsure:
		return Never
	case s.follow.Stale:
		at = s.follow.NextRead()
	case leaving && s.unsure:
		at = s.follow.LastRead() + m.retryGap(s)
	case leaving || s.Held() || m.candidate.Claiming() && s.failures == 0:
		// The replies to writes tell all that a read would.
		return Never
	default:
		at = min(s.follow.NextRead(), m.nextLook(s))
	}
	return max(at, s.pauseUntil)
}

func (m *Machine) read(s *store) {
	if m.t.Due(m.nextRead(s)) {
		// The last read is overdue, with no news since.
		if s.link.Silent() && !s.Held() && s.follow.SeenAt() < s.follow.LastRead() {
			s.follow.CutOff()
		}
		m.sendRead(s)
		m.t.WakeAt(m.nextRead(s))
	}
}

func (m *Machine) watcher(request uint64) *store {
	for i := range m.stores {
		if m.stores[i].follow.Watch.Request == request {
			return &m.stores[i]
		}
	}
	return nil
}

func (m *Machine) keepWatch(s *store) {
	w := &s.follow.Watch
	if w.Review(); w.GivenUp != 0 {
		m.out.Cancel, w.GivenUp = append(m.out.Cancel, w.GivenUp), 0
	}
	// While reads fail, so would a watch.
	if !s.follow.Stale && m.Phase() != Leaving && w.Due() {
		w.Opened(m.emit(s, Request{Op: Watch, Conn: s.link.Conn()}, safety.Query{}), s.Ask(m.t.Now))
	}
}

func (m *Machine) watched(event *Event) {
	s := m.watcher(event.Request)
	if s == nil {
		return
	}
	first, prev, wasOwn := s.follow.Watch.Delivered(), s.Seen(), s.Own()
	news := s.Watched(m.t.Now, s.follow.Watch.Query, first, event.Seen)
	m.observed(s, prev, wasOwn, &news)
	// A stream that keeps up shows that the connection works, but not that writes
	// on it do: they may be failing on this one server.
	if news.Changed && s.fault.err == nil {
		s.link.Heard(s.link.Conn(), m.t.Now)
	}
	// A watch that starts in the past either lags or is on a restored store.
	if first && !news.Believed && !event.Seen.Equal(&prev.Record) && !s.Held() {
		s.follow.MarkStale(m.t.RetryPeriod)
	}
}

// lookBack is the asking for one claim's history (rule 12).
type lookBack struct {
	claimed *driver.Observation
	at      time.Duration
	told    bool
}

func (m *Machine) askHistory(s *store) {
	if claimed := s.Unvouched(m.t.Now); claimed != nil && s.Own() && m.t.Due(s.lookBack.at) {
		s.lookBack.at = Never
		m.emit(s, Request{Op: LookBack, Conn: s.link.Conn(), Basis: claimed}, safety.Query{})
	}
}

func (m *Machine) lookedBack(s *store, claimed *driver.Observation, past driver.Past, err error) {
	if claimed != s.lookBack.claimed || m.candidate.Working() {
		return
	}
	if _, denied := errors.AsType[*driver.DeniedError](err); err == nil {
		s.LookedBack(m.t.Now, claimed, past)
		s.pace.Urgent = s.pace.Urgent || past.Duration > s.Seen().Duration
	} else if !denied && !errors.Is(err, errors.ErrUnsupported) {
		s.lookBack.at = m.t.Now + m.retryGap(s)
	}
	if !s.lookBack.told && (err != nil || past.Used) && m.t.Now < s.TrustedAt() {
		s.lookBack.told = true
		m.notifyAbout(s, Notice{Kind: Unvouched, Err: err, Wait: Wait{Reason: safety.Missing, Store: s.index, Until: s.TrustedAt()}})
	}
}
