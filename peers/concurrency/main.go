// Command concurrency is the worker that etcd's concurrency package elects.
package main

import (
	"context"
	"errors"
	"log"
	"math"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/leasehold/leasehold/internal/worker"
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
	for ctx.Err() == nil {
		if err := serveOneSession(ctx, client, w); err != nil {
			log.Print(err)
		}
	}
	return nil
}

func serveOneSession(ctx context.Context, client *clientv3.Client, w *worker.Worker) error {
	session, err := concurrency.NewSession(client, concurrency.WithTTL(int(math.Ceil(w.LeaseDuration.Seconds()))))
	if err != nil {
		return err
	}
	// Closing revokes the session's lease, and so resigns.
	defer session.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(session.Ctx(), cancel)
	if err := concurrency.NewElection(session, w.Locks[0].Name).Campaign(ctx, w.Identity); err != nil {
		return err
	}
	w.Work(0, func() bool { return session.Ctx().Err() == nil }, session.Ctx().Done())
	return nil
}
