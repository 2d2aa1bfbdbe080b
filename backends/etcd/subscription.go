package etcd

import (
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// maxBacklog ends a watch whose reader has fallen this many responses behind.
const maxBacklog = 1024

var errBacklog = errors.New("the watch's reader has fallen behind")

// subscription is one watch on a stream, with one reader. Its fields are guarded by stream.mu.
type subscription struct {
	*stream
	id      int64
	backlog []*pb.WatchResponse
	// parked is the reader, while it waits.
	parked func()
}

// push adds to the backlog. The caller holds stream.mu.
func (w *subscription) push(response *pb.WatchResponse) {
	if len(w.backlog) == maxBacklog {
		response = nil
		delete(w.watches, w.id)
	}
	w.backlog = append(w.backlog, response)
	w.resume()
}

// park reports false if there is something to take. Otherwise reader is started once
// there is, or by wake.
func (w *subscription) park(ctx context.Context, reader func()) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.backlog) > 0 || w.err != nil || ctx.Err() != nil {
		return false
	}
	w.parked = reader
	return true
}

func (w *subscription) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.resume()
}

// resume is wake for a caller that holds stream.mu.
func (w *subscription) resume() {
	if w.parked != nil {
		go w.parked()
		w.parked = nil
	}
}

// receive waits until there is something to take, and takes it.
func (w *subscription) receive(ctx context.Context) (*pb.WatchResponse, error) {
	if ready := make(chan struct{}); w.park(ctx, func() { close(ready) }) {
		select {
		case <-ready:
		case <-ctx.Done():
		}
	}
	return w.take(ctx)
}

// take returns the next response, with an error if that ends the watch. Without one,
// ctx or the stream has ended.
func (w *subscription) take(ctx context.Context) (*pb.WatchResponse, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(w.backlog) == 0:
		return nil, rpctypes.Error(w.err)
	}
	response := w.backlog[0]
	if w.backlog = w.backlog[1:]; len(w.backlog) == 0 {
		w.backlog = nil
	}
	return response, failure(response)
}

func failure(response *pb.WatchResponse) error {
	switch {
	case response == nil:
		return errBacklog
	case response.CompactRevision != 0:
		return rpctypes.ErrCompacted
	case !response.Canceled:
		return nil
	}
	// A refusal arrives as the text of the error.
	for _, refusal := range []error{
		rpctypes.ErrGRPCPermissionDenied, rpctypes.ErrGRPCInvalidAuthToken, rpctypes.ErrGRPCAuthOldRevision, rpctypes.ErrGRPCUserEmpty,
	} {
		if response.CancelReason == refusal.Error() {
			return rpctypes.Error(refusal)
		}
	}
	return fmt.Errorf("the watch was cancelled: %s", response.CancelReason)
}
