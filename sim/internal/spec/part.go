package spec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/leasehold/leasehold/internal/machine/group"
)

// Part is some of the records of a group of shards. A positive one is that seat.
type Part int

// The parts that aren't one seat.
const (
	AllRecords Part = -iota
	Table
	Seats
)

var partNames = []string{"all", "table", "seats"}

// Has reports whether the part includes a seat, or for zero the table.
func (p Part) Has(seat int) bool {
	return p == AllRecords || p == Table && seat == 0 || p == Seats && seat > 0 || int(p) == seat
}

func (p Part) String() string {
	if p > 0 {
		return group.SeatSuffix(int(p))
	}
	return partNames[-p]
}

func (p Part) of(lock string) string {
	switch {
	case p > 0:
		return p.String() + " of " + lock
	case p < 0:
		return "the " + p.String() + " of " + lock
	}
	return lock
}

func parsePart(text string) (Part, error) {
	if i := slices.Index(partNames, text); i >= 0 {
		return Part(-i), nil
	}
	seat, _ := strconv.Atoi(text[strings.LastIndexByte(text, '-')+1:])
	if seat < 1 || seat > group.MaxSeats || Part(seat).String() != text {
		return 0, Unknown("record", text, append(slices.Clone(partNames), Part(1).String()))
	}
	return Part(seat), nil
}

// Sharded reports whether any release is a group of shards.
func (s *Scenario) Sharded() bool {
	return slices.ContainsFunc(s.Releases(), func(r *Release) bool { return r.Shards != 0 })
}
