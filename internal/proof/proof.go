// Package proof lets a candidate prove that a holder on the same host is dead.
//
// A process with open claims keeps a flock on one file, which has a name for each
// claim. Its children inherit the lock, and the kernel drops it when the last of
// them is gone. So any child keeps all of its parent's claims alive, which costs
// others no more than the ordinary wait.
//
// A claim's name is pending at first, and then shows only that its process lives.
// Once it has been offered, whoever can lock the file has proof. A missing file
// proves nothing: the holder may be on another host.
package proof

import "sync/atomic"

var withheld atomic.Bool

// Withhold is for a process whose death doesn't end its work. Its terms then begin
// without an offer, which is left to whoever knows that the work is over.
func Withhold() { withheld.Store(true) }

// Begin offers proof for a claim that has become a term, unless it is withheld.
func Begin(id string) {
	if !withheld.Load() {
		Offer(id)
	}
}
