package survey

import (
	"context"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/internal/machine/group"
)

// Spread is what is known of a group of shards.
type Spread struct {
	// Table is nil if Err says why it can't be read.
	*group.Table
	Err error
	// Pulses has one entry for each of the table's seats, once they have been observed.
	Pulses []SeatPulse
}

// SeatPulse is what has been seen of the claim that a table lists for a seat.
type SeatPulse struct {
	Pulse
	LastRenewal time.Time
	Err         error
}

// Spread is nil unless the record is a group's.
func (s *Snapshot) Spread() *Spread {
	if s.Pulse != Shared {
		return nil
	}
	table, err := group.Decode(&s.Record)
	return &Spread{Table: table, Err: err}
}

// ObserveSeats watches each seat until it has shown its pulse or limit has passed, and returns
// how long that took.
func (s *Spread) ObserveSeats(ctx context.Context, lock connect.Lock, settings Settings, limit func([]*Reader) time.Duration) time.Duration {
	if s == nil || s.Table == nil {
		return 0
	}
	seats := make([]connect.Lock, len(s.Seats))
	for i := range seats {
		var err error
		if seats[i], err = lock.Seat(s.Seats[i].Number); err != nil {
			s.Table, s.Err = nil, err
			return 0
		}
	}
	readers := ReachAll(ctx, seats, settings)
	defer CloseAll(readers)
	took := Observe(ctx, readers, limit(readers), Undecided)
	for _, reader := range readers {
		s.AddPulse(&reader.Snapshot)
	}
	return took
}

// AddPulse takes what has been seen of the next seat. Another claim's renewals don't count.
func (s *Spread) AddPulse(seat *Snapshot) {
	pulse := SeatPulse{Err: seat.Err}
	if seat.ClaimID() == s.Seats[len(s.Pulses)].ClaimID {
		pulse.Pulse, pulse.LastRenewal = seat.Pulse, seat.LastRenewal
	}
	s.Pulses = append(s.Pulses, pulse)
}
