package group

import (
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/address"
	"github.com/leasehold/leasehold/internal/timing"
)

const (
	// MaxCount is the most shards that a group can have, and MaxSeats the most replicas.
	MaxCount, MaxSeats = 20_000, 1000
	// TableHolder is the identity that a group's record is held under.
	TableHolder = "leasehold-shards"

	format = "shards/1"
	// digits spell a shard's seat, two to a shard.
	digits = "0123456789abcdefghijklmnopqrstuv"
)

// What Decode says of a record that has no table for this release.
var (
	ErrNoTable    = errors.New("the record is not a group's")
	ErrNewerTable = errors.New("the table of shards is in the format of a later release")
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

// encode gives words with spaces between them: a checksum of the rest, the format, the epoch,
// the wait, the owners, and one for each seat.
func (t *Table) encode() string {
	text := fmt.Appendf(make([]byte, 0, 64+2*len(t.owners)+64*len(t.Seats)), "%s %d %d ", format, t.Epoch, t.Settling)
	for _, owner := range t.owners {
		text = append(text, digits[owner/32], digits[owner%32])
	}
	for _, s := range t.Seats {
		text = fmt.Appendf(text, " %d,%s,%s,%d,%t,%s", s.Number, url.QueryEscape(s.Identity), s.ClaimID, s.Lease, s.Leaving, s.Address)
	}
	return checksum(string(text)) + " " + string(text)
}

func checksum(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

// Decode reads the table in a group's record. Any error but ErrNoTable and ErrNewerTable
// means that it is garbled.
func Decode(r *driver.Record) (*Table, error) {
	// An edit may leave nothing of a table but its holder or its duration, which nobody could wait out.
	unheld := r.State == driver.Blanked || r.State == driver.Garbled
	switch {
	case !strings.HasPrefix(r.Holder, TableHolder+"_") && (!unheld || r.Duration < timing.Longest):
		return nil, ErrNoTable
	case !r.Native:
		return nil, errors.New("the record of the table of shards has been overwritten")
	}
	sum, text, _ := strings.Cut(r.Data, " ")
	if sum != checksum(text) {
		return nil, errors.New("the table of shards doesn't match its checksum")
	}
	words := strings.Split(text, " ")
	if words[0] != format {
		return nil, ErrNewerTable
	}
	t, err := parse(words[1:])
	if err != nil {
		return nil, fmt.Errorf("the table of shards is malformed: %w", err)
	}
	t.share()
	return t, nil
}

func parse(words []string) (*Table, error) {
	if len(words) < 3 || len(words[2])%2 != 0 {
		return nil, errors.New("it is cut short")
	}
	owners := words[2]
	epoch, epochErr := strconv.ParseUint(words[0], 10, 64)
	settling, waitErr := parseWait(words[1])
	if err := errors.Join(epochErr, waitErr, CheckCount(len(owners)/2)); err != nil {
		return nil, err
	}
	t := &Table{Epoch: epoch, Settling: settling, owners: make([]uint16, len(owners)/2)}
	last := 0
	for _, word := range words[3:] {
		seat, err := parseSeat(word)
		if err != nil || seat.Number <= last || seat.Number > MaxSeats {
			return nil, fmt.Errorf("bad seat %.80q", word)
		}
		t.Seats, last = append(t.Seats, seat), seat.Number
	}
	var seats [32 * 32]*Seat
	for i := range t.Seats {
		seats[t.Seats[i].Number] = &t.Seats[i]
	}
	for shard := range t.owners {
		high, low := strings.IndexByte(digits, owners[2*shard]), strings.IndexByte(digits, owners[2*shard+1])
		switch number := high*32 + low; {
		case high < 0 || low < 0 || number != 0 && seats[number] == nil:
			return nil, fmt.Errorf("the owner of shard %d has no seat", shard)
		case number != 0:
			t.owners[shard], seats[number].Shards = uint16(number), append(seats[number].Shards, shard)
		}
	}
	return t, nil
}

func parseSeat(word string) (s Seat, err error) {
	parts := strings.Split(word, ",")
	if len(parts) != 6 {
		return s, strconv.ErrSyntax
	}
	var errs [4]error
	s.Number, errs[0] = strconv.Atoi(parts[0])
	s.Identity, errs[1] = url.QueryUnescape(parts[1])
	s.ClaimID = parts[2]
	s.Lease, errs[2] = parseWait(parts[3])
	s.Leaving, errs[3] = strconv.ParseBool(parts[4])
	s.Address = address.Clean(parts[5])
	return s, errors.Join(errs[:]...)
}

func parseWait(word string) (time.Duration, error) {
	nanoseconds, err := strconv.ParseUint(word, 10, 61)
	return time.Duration(nanoseconds), err
}
