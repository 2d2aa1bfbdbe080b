package driver

import (
	"context"
	"time"
)

// Card is what a holder says of itself. A store keeps it inside the record, as this
// JSON, so that a writer who knows nothing of it drops it.
type Card struct {
	// Address is where the holder serves. As it is read, it is anybody's text.
	Address  string `json:"address,omitempty"`
	Priority int    `json:"priority,omitempty"`
	// Settle is how long a candidate of higher priority must have been healthy before it
	// asks for the lock. It is zero for a holder that reads no requests.
	Settle time.Duration `json:"settleNanos,omitempty"`
}

// Request names a successor. A store keeps at most one, as this JSON, beside the record
// and not in it: it changes nobody's wait.
type Request struct {
	// Token is that of the term that it is about. For any other it means nothing.
	Token uint64 `json:"token"`
	Stage Stage  `json:"stage"`
	// Successor is an identity. While the stage is Asked, empty means any.
	Successor string `json:"successor,omitempty"`
	// Priority is that of a successor that Outranks the holder.
	Priority int `json:"priority,omitempty"`
	// Writer is a random number of whoever wrote it.
	Writer uint64 `json:"writer"`
}

// Stage is how far a Request has come. One that is unknown is ignored.
type Stage string

// The stages.
const (
	// Asked waits for the successor to show that it is there.
	Asked Stage = "asked"
	// Ready is written by the successor, and has the holder step down.
	Ready Stage = "ready"
	// Outranks is Ready, from a successor that asks because of its priority.
	Outranks Stage = "outranks"
	// Next is written by the successor too, but only says who comes first once the lock is free.
	Next Stage = "next"
)

// Requester is a Conn that keeps a Request. Every Observation then has it, those that
// Renew and Release return too; those two calls keep it, and Acquire may drop it.
type Requester interface {
	// Request stores r, or removes the request if r is nil, provided that the holder and
	// the request are still as basis found them. A store may require that of the whole
	// version. The Record and Alive stay as they are, the Revision rises, and watches tell of it.
	Request(ctx context.Context, basis Observation, r *Request) (Observation, error)
}
