// Command concurrency is the worker that etcd's concurrency package elects.
package main

import (
	"context"
	"errors"
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/test/peers/session"
	"github.com/leasehold/leasehold/test/rig/worker"
)

func main() { worker.Main(campaign) }

func campaign(ctx context.Context, w *worker.Worker) error {
	if len(w.Locks) != 1 || w.Locks[0].Kind != worker.Etcd {
		return errors.New("exactly one etcd lock is needed")
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: w.Endpoints})
	if err != nil {
		return err
	}
	defer client.Close()
	work := func(_, term context.Context) { w.Work(0, func() bool { return term.Err() == nil }, term.Done()) }
	for ctx.Err() == nil {
		if err := session.Serve(ctx, client, w.Locks[0].Name, w.Identity, w.LeaseDuration, work); err != nil {
			log.Print(err)
		}
	}
	return nil
}
