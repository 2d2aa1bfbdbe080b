// Command concurrency is the worker that etcd's concurrency package elects.
package main

import (
	"context"
	"errors"
	"log"
	"math"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/leasehold/leasehold/test/rig/worker"
	"github.com/leasehold/leasehold/test/rig/worker/etcdconn"
)

func main() { worker.Main(campaign) }

var clientFor = worker.Sharing(func(c *worker.Candidate) (*clientv3.Client, error) { return clientv3.New(etcdconn.Config(c)) })

func campaign(ctx context.Context, c *worker.Candidate) error {
	if len(c.Locks) != 1 || c.Locks[0].Kind != worker.Etcd {
		return errors.New("exactly one etcd lock is needed")
	}
	client, err := clientFor(c)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := serveSession(ctx, client, c); err != nil && c.Crowded {
			time.Sleep(c.RetryPeriod)
		} else if err != nil {
			log.Print(err)
		}
	}
	return nil
}

func serveSession(ctx context.Context, client *clientv3.Client, c *worker.Candidate) error {
	session, err := concurrency.NewSession(client, concurrency.WithTTL(int(math.Ceil(c.LeaseDuration.Seconds()))))
	if err != nil {
		return err
	}
	// Closing revokes the session's lease, and so resigns.
	defer session.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	term := session.Ctx()
	context.AfterFunc(term, cancel)
	if err := concurrency.NewElection(session, c.Locks[0].Name).Campaign(ctx, c.Identity); err != nil {
		return err
	}
	c.Work(0, func() bool { return term.Err() == nil }, term.Done())
	return nil
}
