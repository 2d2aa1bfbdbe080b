// Package etcdconn connects workers to etcd.
package etcdconn

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/leasehold/leasehold/test/rig/worker"
)

// Config returns a configuration in which each message to etcd counts as a request.
func Config(c *worker.Candidate) clientv3.Config {
	config := clientv3.Config{Endpoints: c.Endpoints, DialOptions: []grpc.DialOption{grpc.WithStatsHandler(counter{})}}
	if c.Crowded {
		config.Logger = zap.NewNop()
	}
	return config
}

type counter struct{}

func (counter) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (counter) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (counter) HandleConn(context.Context, stats.ConnStats)                       {}

func (counter) HandleRPC(_ context.Context, event stats.RPCStats) {
	sent, ok := event.(*stats.OutPayload)
	if !ok {
		return
	}
	switch message := sent.Payload.(type) {
	case *pb.TxnRequest:
		worker.Sent(slices.ContainsFunc(message.Success, func(op *pb.RequestOp) bool { return op.GetRequestRange() == nil }))
	case *pb.RangeRequest, *pb.WatchRequest, *pb.LeaseKeepAliveRequest:
		worker.Sent(false)
	default:
		worker.Sent(true)
	}
}
