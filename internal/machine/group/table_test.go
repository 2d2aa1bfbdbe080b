package group

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/timing"
)

func held(data string) *driver.Record {
	return &driver.Record{State: driver.Held, Native: true, Holder: TableHolder + "_01", Data: data}
}

func sealed(text string) string { return checksum(text) + " " + text }

// stored deals the draft, and returns what a reader would find.
func stored(t *testing.T, d *draft) *Table {
	d.deal()
	table, err := Decode(held(d.encode()))
	require.NoError(t, err)
	return table
}

func TestATableKeepsAnyIdentityInPrintableText(t *testing.T) {
	d := newDraft(3, 7)
	d.Settling = time.Minute
	d.seat(Seat{Number: MaxSeats, Identity: "a b,c_ü\n", ClaimID: "0f", Address: "[fd00::7]:80", Lease: time.Second})
	d.seat(Seat{Number: 2, Identity: "old", ClaimID: "0e", Leaving: true})
	table := stored(t, d)
	assert.Regexp(t, `^[ -~]+$`, d.encode())
	assert.Equal(t, &Seat{Number: MaxSeats, Identity: "a b,c_ü\n", ClaimID: "0f", Address: "[fd00::7]:80", Lease: time.Second, Shards: []int{0, 1, 2}, Share: 3}, table.Owner(2))
	assert.Equal(t, &Seat{Number: 2, Identity: "old", ClaimID: "0e", Leaving: true}, table.Seat(2))
	assert.Equal(t, time.Minute, table.Settling)
	assert.Nil(t, table.Owner(3))
	assert.Nil(t, table.Seat(3))
}

func TestTheLargestGroupFitsInARecord(t *testing.T) {
	d := newDraft(MaxCount, 1<<62)
	for number := 1; number <= MaxSeats; number++ {
		d.seat(Seat{Number: number, Identity: strings.Repeat("x", 63), ClaimID: "0123456789abcdef", Lease: 24 * time.Hour,
			Address: "[" + strings.Repeat("fd00:", 7) + "fd00]:65535"})
	}
	assert.LessOrEqual(t, len(d.encode()), driver.MaxData)
}

func TestABadAddressInATableIsDropped(t *testing.T) {
	for _, bad := range []string{"http://a:80/", "a:80\n", "user@a:80", "a", strings.Repeat("a", 300) + ":80"} {
		table, err := Decode(held(sealed("shards/1 5 0 01 1,a,0f,9,false," + bad)))
		require.NoError(t, err)
		assert.Empty(t, table.Owner(0).Address)
	}
}

func TestDecodeSaysWhatIsWrong(t *testing.T) {
	good := sealed("shards/1 5 0 0100 1,a,0f,9,false,")
	_, err := Decode(held(good))
	require.NoError(t, err)
	for data, want := range map[string]string{
		"":                                                      "checksum",
		strings.Replace(good, "0100", "0001", 1):                "checksum",
		sealed("shards/2 whatever"):                             "later release",
		sealed("shards/1 5 0"):                                  "cut short",
		sealed("shards/1 5 0 "):                                 "count of shards (0)",
		sealed("shards/1 5 -1 00"):                              "invalid syntax",
		sealed("shards/1 5 0 02 1,a,0f,9,false,"):               "shard 0 has no seat",
		sealed("shards/1 5 0 0z"):                               "shard 0 has no seat",
		sealed("shards/1 5 0 00 1,a,0f,9"):                      "bad seat",
		sealed("shards/1 5 0 00 1024,a,0f,9,true,"):             "bad seat",
		sealed("shards/1 5 0 00 1,a,0f,9,true, 1,b,0e,9,true,"): "bad seat",
	} {
		_, err := Decode(held(data))
		assert.ErrorContains(t, err, want, data)
	}
}

func TestOnlyWhatIsLeftOfATableCountsAsGarbled(t *testing.T) {
	for record, garbled := range map[*driver.Record]bool{
		{State: driver.Absent}:                                false,
		{State: driver.Held, Holder: "app-0"}:                 false,
		{State: driver.Blanked, Duration: time.Minute}:        false,
		{State: driver.Blanked, Duration: timing.Longest}:     true,
		{State: driver.Held, Holder: TableHolder + "_01"}:     true,
		{State: driver.Held, Holder: founderIdentity + "_01"}: false,
	} {
		_, err := Decode(record)
		require.Error(t, err)
		assert.Equal(t, garbled, !errors.Is(err, ErrNoTable), "%+v", record)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("shards/1 5 0 0100 1,a,0f,9,false, 3,b%20c,0e,9,true,b:80")
	f.Fuzz(func(t *testing.T, text string) {
		if table, err := Decode(held(sealed(text))); err == nil {
			assert.Equal(t, table.Count(), stored(t, table.draft()).Count())
		}
	})
}

// rebalance has the seats give their surplus away in small parts, in any order.
func rebalance(t *testing.T, random *rand.Rand, table *Table) (_ *Table, moves int) {
	for {
		var givers []*Seat
		for i := range table.Seats {
			if len(table.Seats[i].surplus()) > 0 {
				givers = append(givers, &table.Seats[i])
			}
		}
		if len(givers) == 0 {
			return table, moves
		}
		d, surplus := table.draft(), givers[random.IntN(len(givers))].surplus()
		part := surplus[random.IntN(len(surplus)):]
		part = part[:1+random.IntN(len(part))]
		d.free(part)
		next := stored(t, d)
		for i, s := range next.Seats {
			require.Equal(t, table.Seats[i].Share, s.Share, "a share changed on the way")
		}
		table, moves = next, moves+len(part)
	}
}

func TestJoinsAndLeavesMoveOnlyWhatTheyMust(t *testing.T) {
	for _, count := range []int{1, 7, 64, 301} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			random, table := rand.New(rand.NewPCG(1, uint64(count))), stored(t, newDraft(count, 1))
			for range 200 {
				number, d := 1+random.IntN(12), table.draft()
				had, first := table.Seat(number), len(table.Seats) == 0
				if had == nil {
					d.seat(Seat{Number: number})
				} else {
					d.unseat(number)
				}
				var moves int
				table, moves = rebalance(t, random, stored(t, d))
				if had != nil || first {
					require.Zero(t, moves, "beyond the shards that had no owner")
				} else {
					require.Len(t, table.Seat(number).Shards, moves)
				}
				for _, s := range table.Seats {
					require.InDelta(t, float64(count)/float64(len(table.Seats)), len(s.Shards), 0.999)
				}
			}
		})
	}
}
