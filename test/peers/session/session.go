// Package session campaigns with etcd's concurrency package, in the same way for the
// tests and for the benchmarks.
package session

import (
	"context"
	"math"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

// Serve opens one session, wins the election called name, and calls work. The work's
// ctx ends with the caller's or with the session, and its term only with the session.
func Serve(ctx context.Context, client *clientv3.Client, name, identity string, ttl time.Duration, work func(ctx, term context.Context)) error {
	session, err := concurrency.NewSession(client, concurrency.WithTTL(int(math.Ceil(ttl.Seconds()))))
	if err != nil {
		return err
	}
	// Closing revokes the session's lease, and so resigns.
	defer session.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(session.Ctx(), cancel)
	if err := concurrency.NewElection(session, name).Campaign(ctx, identity); err != nil {
		return err
	}
	work(ctx, session.Ctx())
	return nil
}
