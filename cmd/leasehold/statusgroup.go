package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/machine/group"
	"github.com/leasehold/leasehold/internal/printable"
)

// statusGroup is the spread of a group of shards.
type statusGroup struct {
	Lock     string          `json:"lock"`
	Count    int             `json:"count"`
	Unowned  int             `json:"unowned"`
	Settling bool            `json:"settling,omitempty"`
	Replicas []statusReplica `json:"replicas"`
	Error    string          `json:"error,omitempty"`
}

type statusReplica struct {
	Seat     int          `json:"seat"`
	Lock     string       `json:"lock"`
	Identity string       `json:"identity"`
	Address  string       `json:"address,omitempty"`
	Shards   int          `json:"shards"`
	Share    int          `json:"share"`
	Leaving  bool         `json:"leaving,omitempty"`
	Pulse    survey.Pulse `json:"pulse,omitempty"`
	// LastRenewal is by our clock.
	LastRenewal time.Time `json:"lastRenewal,omitzero"`
	Error       string    `json:"error,omitempty"`
}

func (t *statusTable) addGroup(lock string, spread *survey.Spread) {
	if spread == nil {
		return
	}
	g := statusGroup{Lock: lock, Replicas: []statusReplica{}}
	if spread.Err != nil {
		g.Error = printable.Short(spread.Err.Error())
		t.Groups = append(t.Groups, g)
		return
	}
	g.Count, g.Unowned, g.Settling = spread.Count(), spread.Unowned(), spread.Settling != 0
	for _, seat := range spread.Seats {
		g.Replicas = append(g.Replicas, statusReplica{
			Seat: seat.Number, Lock: group.SeatName(lock, seat.Number), Identity: printable.Short(seat.Identity),
			Address: seat.Address, Shards: len(seat.Shards), Share: seat.Share, Leaving: seat.Leaving,
		})
	}
	for i, seen := range spread.Pulses {
		g.Replicas[i].Pulse, g.Replicas[i].LastRenewal = seen.Pulse, seen.LastRenewal.Round(time.Millisecond)
		if seen.Err != nil {
			g.Replicas[i].Error = printable.Short(seen.Err.Error())
		}
	}
	t.Groups = append(t.Groups, g)
}

func (g *statusGroup) write(out io.Writer) {
	lock := printable.Text(g.Lock)
	if g.Error != "" {
		fmt.Fprintf(out, "\n%s is a group of shards, but %s.\n", lock, printable.Text(g.Error))
		return
	}
	fmt.Fprintf(out, "\n%s is a group. Shards: %d. Without an owner: %d. Replicas: %d.\n", lock, g.Count, g.Unowned, len(g.Replicas))
	if g.Settling {
		fmt.Fprintln(out, "Its table was made anew, and nobody works until earlier owners have been waited out.")
	}
	if len(g.Replicas) == 0 {
		return
	}
	columns := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	addressed := slices.ContainsFunc(g.Replicas, func(r statusReplica) bool { return r.Address != "" })
	who := func(identity, address string) string {
		if !addressed {
			return identity
		}
		return identity + "\t" + cmp.Or(address, "-")
	}
	fmt.Fprintf(columns, "SEAT\t%s\tSHARDS\tSHARE\tRENEWING\n", who("REPLICA", "ADDRESS"))
	for _, r := range g.Replicas {
		share, pulse := strconv.Itoa(r.Share), pulseTexts[r.Pulse]
		if r.Leaving {
			share = "leaving"
		}
		if r.Error != "" {
			pulse = "unknown: " + printable.Text(r.Error)
		}
		fmt.Fprintf(columns, "%s\t%s\t%d\t%s\t%s\n", printable.Text(r.Lock), who(printable.Text(r.Identity), r.Address), r.Shards, share, pulse)
	}
	_ = columns.Flush() // The footer's write reports a failure.
}
