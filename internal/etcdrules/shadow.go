package etcdrules

import "github.com/leasehold/leasehold/election/driver"

// HeldBySession shows a candidate of etcd's concurrency package as the holder.
func HeldBySession(seen *driver.Observation, holder, key string) {
	seen.Alive = true
	seen.Record = driver.Record{
		State: driver.Held, Holder: holder, Rest: key,
		Token: seen.Token, Duration: seen.Duration, MaxDuration: seen.MaxDuration, Transitions: seen.Transitions,
	}
}

// Shadow is what such a holder leaves behind.
//
// Its key may go because its lease ran out, before it knows that itself, and the record
// underneath could then be taken at once. So that record reads as Blanked, which is
// waited out, until a later claim replaces it.
type Shadow struct {
	cast bool
	// token is the greatest that was seen under a session.
	token uint64
}

// Cover follows each observation, and changes one that is in the shadow.
func (h *Shadow) Cover(seen *driver.Observation, heldBySession bool) {
	if heldBySession {
		h.cast, h.token = true, max(h.token, seen.Token)
	} else if h.cast && seen.Token <= h.token {
		seen.State, seen.Holder, seen.Native, seen.Seq, seen.Card = driver.Blanked, "", false, 0, driver.Card{}
	}
}
