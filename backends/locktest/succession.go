package locktest

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

func (f *fixture) requester() driver.Requester {
	requester, ok := f.reader.(driver.Requester)
	if !ok {
		f.t.Skip("needs a driver.Requester")
	}
	return requester
}

func (f *fixture) request(basis driver.Observation, r *driver.Request) outcome {
	return f.call(func() (driver.Observation, error) { return f.requester().Request(f.ctx, basis, r) })
}

// ask stores r on a current basis, and returns the states before and after.
func (f *fixture) ask(r *driver.Request) (before, after driver.Observation) {
	f.t.Helper()
	for {
		before = f.get()
		if result := f.request(before, r); f.applied(result) {
			f.Equal(r, result.seen.Request, "the request that Request returned")
			return before, result.seen
		}
		f.NotEqual(before.Revision, f.get().Revision, "Request was refused on a current basis")
	}
}

// asking returns a request about this claim's term.
func (c *claimant) asking(stage driver.Stage) *driver.Request {
	return &driver.Request{Token: c.Token, Stage: stage, Successor: `"b" <узел>`, Priority: -3, Writer: 1<<63 + 1}
}

func cardIsKept(f *fixture) {
	f.requester()
	card := driver.Card{Address: `[fd00::7]:8080/"<&>`, Priority: -5, Settle: 1500*time.Millisecond + 1}
	holder := func() *claimant {
		c := f.claimant("a")
		c.Card = card
		c.takeOver()
		return c
	}
	shown := func(want driver.Card, seen driver.Observation, after string) {
		f.t.Helper()
		f.Equal(want, seen.Card, "Card that %s returned", after)
		f.Equal(want, f.get().Card, "Card after %s", after)
	}
	a := holder()
	shown(card, a.seen, "Acquire")
	shown(card, a.renew(), "Renew")
	if result := a.prepare(driver.Conn.Renew, a.seen, true)(); f.applied(result) {
		a.seen = result.seen
		shown(card, a.seen, "Renew with Overlap")
	}
	a.Card = driver.Card{}
	shown(a.Card, a.release(), "Release")

	a = holder()
	a.Card = driver.Card{}
	if result := a.prepare(driver.Conn.Release, a.seen, true)(); f.applied(result) {
		shown(a.Card, result.seen, "Release with Overlap")
	}
	holder()
	shown(driver.Card{}, f.leader("b").seen, "the Acquire of a claim without one")
}

func requestIsBesideTheRecord(f *fixture) {
	f.requester()
	a := f.leader("a")
	a.settle()
	f.Nil(a.seen.Request, "Request, before there is one")
	w := f.watch()
	w.await("the holder", like(a.seen))
	for _, r := range []*driver.Request{a.asking(driver.Asked), a.asking(driver.Ready), nil} {
		before, after := f.ask(r)
		watched, ok := w.await("the request", func(seen driver.Observation) bool { return seen.Revision >= after.Revision })
		if !ok {
			watched = after
		}
		for _, seen := range []driver.Observation{after, f.get(), watched} {
			f.Equal(r, seen.Request, "Request")
			f.True(seen.Equal(&before.Record), "a request changed the record from %+v to %+v", before.Record, seen.Record)
			f.Equal(before.Alive, seen.Alive, "Alive after a request")
			f.Greater(seen.Revision, before.Revision, "Revision after a request")
		}
	}
}

func requestIsConditional(f *fixture) {
	f.requester()
	a := f.leader("a")
	a.settle()
	refused := func(basis driver.Observation, event string) {
		f.t.Helper()
		before := f.get()
		for _, r := range []*driver.Request{a.asking(driver.Next), nil} {
			f.ErrorIs(f.request(basis, r).err, driver.ErrConflict, "Request on a basis from before %s", event)
		}
		f.Equal(before.Request, f.get().Request, "Request after a refused one")
	}
	none, asked := f.ask(a.asking(driver.Asked))
	refused(none, "the first request")
	f.ask(a.asking(driver.Ready))
	refused(asked, "another request")
	_, none = f.ask(nil)
	refused(asked, "a removal")

	var calls []func() outcome
	for writer := range uint64(4) {
		r := a.asking(driver.Asked)
		r.Writer = writer
		calls = append(calls, func() outcome { return f.request(none, r) })
	}
	winners := 0
	for _, result := range together(calls...) {
		if f.applied(result) {
			winners++
		}
	}
	f.Equal(1, winners, "requests that succeeded on one basis")

	_, none = f.ask(nil)
	f.leader("a")
	refused(none, "a takeover")
}

func requestOutlivesWrites(f *fixture) {
	f.requester()
	for _, overlap := range []bool{false, true} {
		a := f.leader("a")
		a.settle()
		// kept has the holder write without knowing of the request, and read if that is refused.
		kept := func(name string, do verb, stage driver.Stage) {
			r := a.asking(stage)
			f.ask(r)
			result := a.prepare(do, a.seen, overlap)()
			if !f.applied(result) {
				f.True(!overlap || a.basic.Load(), "a request stopped a %s with Overlap", name)
				result = a.prepare(do, f.get(), overlap)()
				f.NoError(result.err, "%s on a basis that has the request", name)
			}
			a.seen = result.seen
			f.Equal(r, a.seen.Request, "the request that %s returned, Overlap %t", name, overlap)
			f.Equal(r, f.get().Request, "the request after %s, Overlap %t", name, overlap)
		}
		kept("Renew", driver.Conn.Renew, driver.Asked)
		// A store that vouches for its holder has to write for this one.
		a.Duration *= 2
		kept("Renew", driver.Conn.Renew, driver.Next)
		kept("Release", driver.Conn.Release, driver.Ready)
	}
}
