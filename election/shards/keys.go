package shards

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/leasehold/leasehold/election"
)

// Of is the shard of key among count: the first eight bytes of its SHA-256, big-endian, modulo
// count. That never changes, so other programs may compute it too. It panics if count is below 1.
func Of(key string, count int) int {
	if count < 1 {
		panic(fmt.Sprintf("shards: Of needs a count of at least 1, and got %d", count))
	}
	sum := sha256.Sum256([]byte(key))
	return int(binary.BigEndian.Uint64(sum[:]) % uint64(count))
}

// Count is the number of shards that was given to New.
func (g *Group) Count() int { return len(g.slots) }

// Of is the shard of key in this group.
func (g *Group) Of(key string) int { return Of(key, g.Count()) }

// Term is this replica's valid term for shard, or nil. Nothing waits for work that is done under it
// outside Run's function, so take a step through Gate for that.
func (g *Group) Term(shard int) *election.Term {
	if shard < 0 || shard >= g.Count() {
		return nil
	}
	if j := g.slots[shard].job.Load(); j != nil && j.term.Left() > 0 {
		return (*election.Term)(j.term)
	}
	return nil
}
