// Package etcdhost connects a host's candidates to etcd.
package etcdhost

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/leasehold/leasehold/bench/internal/host"
)

// Config returns a configuration in which each message to etcd counts as a request.
func Config(server host.Server) clientv3.Config {
	return clientv3.Config{
		Endpoints: []string{server.Address}, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithStatsHandler(counter{})},
	}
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
		host.Sent(slices.ContainsFunc(message.Success, func(op *pb.RequestOp) bool { return op.GetRequestRange() == nil }))
	case *pb.RangeRequest, *pb.WatchRequest, *pb.LeaseKeepAliveRequest:
		host.Sent(false)
	default:
		host.Sent(true)
	}
}
