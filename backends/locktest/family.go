package locktest

import (
	"strings"

	"github.com/leasehold/leasehold/election/driver"
)

func (f *fixture) family() driver.Family {
	family, ok := f.Store.(driver.Family)
	if !ok {
		f.t.Skip("needs a driver.Family")
	}
	return family
}

func dataIsKept(f *fixture) {
	f.family()
	var printable []byte
	for c := byte(' '); c <= '~'; c++ {
		printable = append(printable, c)
	}
	// Encodings swell with quotes and markup, and each write here is based on the one before.
	for _, data := range []string{string(printable), strings.Repeat(`"`, driver.MaxData), strings.Repeat("<", driver.MaxData), `\u003c`, ""} {
		c := f.claimant("table")
		c.data = data
		c.takeOver()
		for _, seen := range []driver.Observation{c.seen, f.get()} {
			f.True(seen.Data == data, "Data: wrote %d bytes (%.20q) and got %d (%.20q)", len(data), data, len(seen.Data), seen.Data)
		}
	}
}

// sibling returns a fixture for a store beside f's.
func (f *fixture) sibling(suffix string) *fixture {
	store, err := f.family().Sibling(suffix)
	f.NoError(err, "Sibling(%q)", suffix)
	f.Equal(f.Store.Name()+"."+suffix, store.Name(), "a sibling's Name")
	s := &fixture{Assertions: f.Assertions, Subject: Subject{Store: store}, t: f.t, ctx: f.ctx, abandon: f.abandon}
	s.reader = s.dial(false)
	return s
}

func siblingsAreApart(f *fixture) {
	first, second := f.sibling("seat-1"), f.sibling("seat-10")
	var leaders []*claimant
	for _, each := range []*fixture{first, f, second} {
		startsAbsent(each)
		c := each.leader(each.Store.Name())
		if historian, ok := c.conn.(driver.Historian); ok {
			if past, err := historian.LookBack(f.ctx, c.seen); !unoffered(err) {
				f.NoError(err, "LookBack")
				f.Zero(past, "the past of %s", each.Store.Name())
			}
		}
		c.renew()
		leaders = append(leaders, c)
	}
	for _, c := range leaders {
		c.holds(c.f.get())
	}
	leaders[0].holds(f.sibling("seat-1").get())
}
