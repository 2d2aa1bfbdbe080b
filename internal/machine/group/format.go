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
	format = "shards/1"
	// digits spell a shard's seat, two to a shard.
	digits = "0123456789abcdefghijklmnopqrstuv"
)

// What Decode says of a record that has no table for this release.
var (
	ErrNoTable    = errors.New("the record is not a group's")
	ErrNewerTable = errors.New("the table of shards is in the format of a later release")
)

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
