package etcd

import (
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/leasehold/leasehold/election/driver"
)

// Watch subscribes and then reads, so that it misses nothing and needs no
// history, which may have been compacted.
func (c *conn) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	var readErr error
	err := c.client.call(ctx, func(streamCtx context.Context, cc *grpc.ClientConn) error {
		stream, err := c.subscribe(streamCtx, cc, &pb.WatchCreateRequest{})
		if err != nil {
			return err
		}
		if _, err := receive(stream); err != nil {
			return err
		}
		var s *snapshot
		if s, readErr = c.transact(ctx, reading, nil); readErr != nil {
			return nil
		}
		deliver(c.learnAndObserve(ctx, s))
		for {
			response, err := receive(stream)
			if err != nil {
				return err
			}
			c.prepare(ctx)
			s.follow(response.Events, func() { deliver(c.learnAndObserve(ctx, s)) })
		}
	})
	if err == nil || errors.Is(err, rpctypes.ErrCompacted) {
		return readErr
	}
	return c.explain(watching, err)
}

// subscribe watches all of the lock's keys. "." and "/" are neighbours, so one range
// spans them, and each revision arrives whole.
func (c *conn) subscribe(ctx context.Context, cc *grpc.ClientConn, request *pb.WatchCreateRequest) (pb.Watch_WatchClient, error) {
	stream, err := pb.NewWatchClient(cc).Watch(ctx)
	if err == nil {
		request.Key, request.RangeEnd = []byte(c.keys.alive), []byte(c.keys.end)
		// Recv tells why a stream broke.
		_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}})
	}
	return stream, err
}

func receive(stream pb.Watch_WatchClient) (*pb.WatchResponse, error) {
	response, err := stream.Recv()
	switch {
	case err != nil:
		return nil, err
	case response.CompactRevision != 0:
		return response, rpctypes.ErrGRPCCompacted
	case !response.Canceled:
		return response, nil
	}
	// A refusal arrives as the text of the error.
	for _, refusal := range []error{
		rpctypes.ErrGRPCPermissionDenied, rpctypes.ErrGRPCInvalidAuthToken, rpctypes.ErrGRPCAuthOldRevision, rpctypes.ErrGRPCUserEmpty,
	} {
		if response.CancelReason == refusal.Error() {
			return nil, refusal
		}
	}
	return nil, fmt.Errorf("the watch was cancelled: %s", response.CancelReason)
}

// follow applies whole revisions, and calls changed after each that concerns the lock.
func (s *snapshot) follow(events []*mvccpb.Event, changed func()) {
	concerned := false
	for i, event := range events {
		revision, kv := event.Kv.ModRevision, event.Kv
		if revision <= s.revision {
			continue
		}
		if event.Type == mvccpb.Event_DELETE {
			kv = nil
		}
		concerned = s.set(string(event.Kv.Key), kv) || concerned
		if i+1 < len(events) && events[i+1].Kv.ModRevision == revision {
			continue
		}
		s.revision = revision
		if concerned {
			changed()
		}
		concerned = false
	}
}
