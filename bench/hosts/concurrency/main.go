// Command concurrency hosts the candidates of etcd's concurrency package.
package main

import (
	"context"
	"fmt"
	"math"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/leasehold/leasehold/bench/internal/host"
	"github.com/leasehold/leasehold/bench/internal/host/etcdhost"
)

func main() { host.Main(campaign) }

var clients host.Sharing[*clientv3.Client]

func campaign(ctx context.Context, c *host.Candidate) error {
	client, err := clients.For(c, func(c *host.Candidate) (*clientv3.Client, error) { return clientv3.New(etcdhost.Config(c.Server)) })
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		if serveOneSession(ctx, client, c) != nil {
			time.Sleep(c.RetryPeriod)
		}
	}
	return nil
}

func serveOneSession(ctx context.Context, client *clientv3.Client, c *host.Candidate) error {
	session, err := concurrency.NewSession(client, concurrency.WithTTL(int(math.Ceil(c.LeaseDuration.Seconds()))))
	if err != nil {
		return err
	}
	// Closing revokes the session's lease, and so resigns.
	defer session.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(session.Ctx(), cancel)
	if err := concurrency.NewElection(session, c.Locks[0].Name).Campaign(ctx, fmt.Sprint("candidate-", c.ID)); err != nil {
		return err
	}
	c.Work(ctx, 0)
	return nil
}
