package group

import (
	"slices"
	"time"
)

// share works out how many shards each seat should own. The odd ones stay with seats that
// have one already, so nothing moves but what must, and no share changes as the moves are made.
func (t *Table) share() {
	staying := t.staying()
	if staying == 0 {
		return
	}
	even, odd := t.Count()/staying, t.Count()%staying
	for _, hasOdd := range [...]bool{true, false} {
		for i := range t.Seats {
			if s := &t.Seats[i]; !s.Leaving && len(s.Shards) > even == hasOdd {
				if s.Share = even; odd > 0 {
					s.Share, odd = even+1, odd-1
				}
			}
		}
	}
}

func (t *Table) staying() (seats int) {
	for i := range t.Seats {
		if !t.Seats[i].Leaving {
			seats++
		}
	}
	return seats
}

// surplus lists the shards that the seat has to give away.
func (s *Seat) surplus() []int {
	return s.Shards[min(s.Share, len(s.Shards)):] // bug:keep-the-surplus
}

// draft is a table that is being changed. Its seats' Shards are as they were, until deal.
type draft struct{ Table }

func newDraft(count int, epoch uint64) *draft {
	return &draft{Table{Epoch: epoch, owners: make([]uint16, count)}}
}

func (t *Table) draft() *draft {
	return &draft{Table{Epoch: t.Epoch, Settling: t.Settling, Seats: slices.Clone(t.Seats), owners: slices.Clone(t.owners)}}
}

// seat adds s. It takes over the shards of an earlier claim on its number.
func (d *draft) seat(s Seat) {
	if i, found := d.find(s.Number); found {
		s.Shards = d.Seats[i].Shards
		d.Seats[i] = s
	} else {
		d.Seats = slices.Insert(d.Seats, i, s)
	}
}

func (d *draft) unseat(number int) {
	if i, found := d.find(number); found {
		d.free(d.Seats[i].Shards)
		d.Seats = slices.Delete(d.Seats, i, i+1)
	}
}

func (d *draft) free(shards []int) {
	for _, shard := range shards {
		d.owners[shard] = 0
	}
}

// deal gives the shards that have no owner to the seats that are short of their share.
func (d *draft) deal() {
	for i := range d.Seats {
		d.Seats[i].Share = 0
	}
	d.share()
	var owned [MaxSeats + 1]int
	for _, owner := range d.owners {
		owned[owner]++
	}
	shard := 0
	for _, s := range d.Seats {
		for ; owned[s.Number] < s.Share && shard < len(d.owners); shard++ {
			if d.owners[shard] == 0 {
				d.owners[shard] = uint16(s.Number)
				owned[s.Number]++
			}
		}
	}
}

// longestLease is how long to wait for the table's replicas, and those before them.
func (t *Table) longestLease() time.Duration {
	longest := t.Settling
	for i := range t.Seats {
		longest = max(longest, t.Seats[i].Lease)
	}
	return longest
}
