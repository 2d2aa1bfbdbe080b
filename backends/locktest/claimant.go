package locktest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// claimant writes one claim, as an elector would.
type claimant struct {
	driver.Claim
	f    *fixture
	conn driver.Conn
	seq  uint64
	data string
	// seen is the result of the last write that had to succeed.
	seen  driver.Observation
	basic atomic.Bool
}

func (f *fixture) claimant(identity string) *claimant {
	f.claims++
	return &claimant{f: f, conn: f.dial(false), Claim: driver.Claim{
		Holder: fmt.Sprintf("%s_%016x", identity, 0xc1a1<<32+f.claims),
		// Too large for a float64, which would round it.
		Token:    1<<60 + f.claims,
		Duration: 14500 * time.Millisecond,
		Period:   2 * time.Second,
		Acquired: time.Date(2030, time.March, 4, 5, 6, 7, 123456789, time.UTC),
	}}
}

// leader returns a new claim that holds the record.
func (f *fixture) leader(identity string) *claimant {
	f.t.Helper()
	c := f.claimant(identity)
	c.takeOver()
	return c
}

// verb is driver.Conn.Acquire, Renew or Release.
type verb func(driver.Conn, context.Context, driver.Observation, driver.Write) (driver.Observation, error)

func (c *claimant) next(overlap bool) driver.Write {
	c.seq++
	return driver.Write{Claim: c.Claim, Seq: c.seq, Time: c.Acquired.Add(time.Duration(c.seq-1) * c.Period), Overlap: overlap, Data: c.data}
}

// prepare numbers a write now, to be sent later and from any goroutine.
func (c *claimant) prepare(do verb, basis driver.Observation, overlap bool) func() outcome {
	w := c.next(overlap)
	return func() outcome {
		for {
			if c.basic.Load() {
				w.Basic, w.Overlap = true, false
			}
			result := c.f.call(func() (driver.Observation, error) { return do(c.conn, c.f.ctx, basis, w) })
			if w.Basic || !optional(result.err) {
				return result
			}
			c.basic.Store(true)
		}
	}
}

func optional(err error) bool {
	denied, ok := errors.AsType[*driver.DeniedError](err)
	return ok && denied.Optional
}

// unoffered reports whether err says that there is no watch, or no history.
func unoffered(err error) bool { return optional(err) || errors.Is(err, errors.ErrUnsupported) }

func (c *claimant) acquire(basis driver.Observation) outcome {
	return c.prepare(driver.Conn.Acquire, basis, false)()
}

// stored is applied for a write with Overlap by the holder, which only a store without such writes may refuse.
func (c *claimant) stored(result outcome, write string) bool {
	c.f.t.Helper()
	applied := c.f.applied(result)
	c.f.True(applied || c.basic.Load(), "%s with Overlap was refused though its claim holds the record", write)
	return applied
}

// takeOver acquires whatever the store holds.
func (c *claimant) takeOver() {
	c.f.t.Helper()
	for {
		basis := c.f.get()
		result := c.acquire(basis)
		if c.f.applied(result) {
			c.seen = result.seen
			c.holds(c.seen)
			return
		}
		c.f.movedOn(basis)
	}
}

// movedOn requires a reason for the refusal of every Acquire on basis.
func (f *fixture) movedOn(basis driver.Observation) {
	f.t.Helper()
	now := f.get()
	f.True(now.Alive && !now.Equal(&basis.Record), "Acquire was refused on a current basis: %+v", basis.Record)
}

func (c *claimant) renew() driver.Observation {
	c.f.t.Helper()
	c.must("Renew", driver.Conn.Renew)
	c.holds(c.seen)
	return c.seen
}

func (c *claimant) release() driver.Observation {
	c.f.t.Helper()
	c.must("Release", driver.Conn.Release)
	c.f.Equal(driver.Released, c.seen.State, "Release must return the Released record that it left")
	return c.seen
}

func (c *claimant) must(name string, do verb) {
	c.f.t.Helper()
	result := c.prepare(do, c.seen, false)()
	c.f.NoError(result.err, "%s by the holder", name)
	c.seen = result.seen
}

// holds requires that seen shows this claim.
func (c *claimant) holds(seen driver.Observation) {
	f := c.f
	f.t.Helper()
	f.Equal(driver.Held, seen.State, "State must be Held after a claim's write")
	f.Equal(c.Holder, seen.Holder, "Holder must be Write.Holder, unchanged")
	f.True(seen.Native, "Native must be set for a holder that this store wrote")
	f.Equal(c.Token, seen.Token, "Token must be Write.Token, in all 64 bits")
	f.GreaterOrEqual(seen.Duration, c.Duration, "Duration may only be rounded up")
	f.True(seen.Seq > 0 && seen.Seq <= c.seq, "Seq must be that of a write, but %d belongs to none of the %d so far", seen.Seq, c.seq)
}

// shutOut requires that no renewal or release of this claim has any effect.
func (c *claimant) shutOut(why string) {
	f := c.f
	f.t.Helper()
	before := f.get()
	for _, overlap := range []bool{false, true} {
		f.ErrorIs(c.prepare(driver.Conn.Renew, c.seen, overlap)().err, driver.ErrConflict, "Renew %s, Overlap %t", why, overlap)
		f.ErrorIs(c.prepare(driver.Conn.Release, c.seen, overlap)().err, driver.ErrConflict, "Release %s, Overlap %t", why, overlap)
	}
	f.unchanged(before, "refused writes "+why)
}
