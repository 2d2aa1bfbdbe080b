package group

import (
	"fmt"
	"time"

	"github.com/leasehold/leasehold/internal/machine"
)

const (
	// MaxCount is the most shards that a group can have, and MaxSeats the most replicas.
	MaxCount, MaxSeats = 20_000, 1000
	// TableHolder is the identity that a group's record is held under.
	TableHolder = machine.GroupIdentity
)

// CheckCount says what is wrong with a number of shards.
func CheckCount(count int) error {
	if count < 1 || count > MaxCount {
		return fmt.Errorf("the count of shards (%d) must be between 1 and %d", count, MaxCount)
	}
	return nil
}

// Table says who owns what. One that has been decoded is never modified.
//
// It has no token for each shard: a term takes the record's, which rises with every write.
type Table struct {
	// Epoch is the token of the write that made the table anew.
	Epoch uint64
	// Settling is how long owners under an earlier table have to be waited out, and zero
	// once they have been. Nobody works until then.
	Settling time.Duration
	// Seats are those in use, by rising number.
	Seats []Seat
	// owners has each shard's seat number, or zero.
	owners []uint16
}

// Seat is a replica's place in the table.
type Seat struct {
	Number            int
	Identity, ClaimID string
	// Address passes address.Check, or is empty. So it needs no escaping.
	Address string
	// Lease is how long to wait for the replica if the table is lost.
	Lease time.Duration
	// Leaving is set once it wants no more shards.
	Leaving bool
	// Shards are those that it owns, in order, and Share is how many it should.
	Shards []int
	Share  int
}

// Count is the number of shards.
func (t *Table) Count() int { return len(t.owners) }

// Unowned is the number of shards that belong to nobody.
func (t *Table) Unowned() int {
	unowned := t.Count()
	for i := range t.Seats {
		unowned -= len(t.Seats[i].Shards)
	}
	return unowned
}

// Owner is the seat that owns a shard, or nil if there is none or no such shard.
func (t *Table) Owner(shard int) *Seat {
	if shard < 0 || shard >= len(t.owners) {
		return nil
	}
	return t.Seat(int(t.owners[shard]))
}

// Seat is the one with that number, or nil if it isn't in use.
func (t *Table) Seat(number int) *Seat {
	if i, found := t.find(number); found {
		return &t.Seats[i]
	}
	return nil
}

func (t *Table) find(number int) (index int, found bool) {
	// Few numbers are out of use, so it is at or just below its own.
	index = max(min(number, len(t.Seats)), 0)
	for index > 0 && t.Seats[index-1].Number >= number {
		index--
	}
	return index, index < len(t.Seats) && t.Seats[index].Number == number
}
