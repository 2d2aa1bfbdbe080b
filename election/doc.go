// Package election runs work on one replica at a time.
//
// Make a [Lock] with one of the backends, an [Elector] with [New], and hand the
// work to [Elector.Run]. Among candidates that share a lock, at most one [Term]
// is valid at any moment, and each has a greater token than the last.
//
// That assumes that clocks run at about the same rate and that the store keeps
// what it acknowledged; docs/guarantees.md in the repository has the details.
package election
