// Package operator gives a controller-runtime manager leasehold's election.
//
// Call [NewManager] in place of ctrl.NewManager. A controller that is built with
// [NewGatedController] then survives the loss of the lock, and one that is built with
// [NewShardedController] shares its objects out among all replicas.
package operator
