// Command concurrency hosts the candidates of etcd's concurrency package.
package main

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/bench/internal/host"
	"github.com/leasehold/leasehold/bench/internal/host/etcdhost"
	"github.com/leasehold/leasehold/test/peers/session"
)

func main() { host.Main(campaign) }

var clients host.Sharing[*clientv3.Client]

func campaign(ctx context.Context, c *host.Candidate) error {
	client, err := clients.For(c, func(c *host.Candidate) (*clientv3.Client, error) { return clientv3.New(etcdhost.Config(c.Server)) })
	if err != nil {
		return err
	}
	work := func(ctx, _ context.Context) { c.Work(ctx, 0) }
	for ctx.Err() == nil {
		if session.Serve(ctx, client, c.Locks[0].Name, fmt.Sprint("candidate-", c.ID), c.LeaseDuration, work) != nil {
			time.Sleep(c.RetryPeriod)
		}
	}
	return nil
}
