package etcd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// A watch queues for turnPatience on each of sharedTries streams. Then etcd is too slow
// for taking turns, and it opens one of its own.
const turnPatience, sharedTries = time.Second, 4

// stream carries the watches of many locks, as one for each would cost more memory than
// all the rest of a lock.
type stream struct {
	// credentials are those that it was opened with, and that etcd checks for each watch.
	credentials metadata.MD
	cancel      context.CancelFunc
	// turn has a token while a watch may be created. Answers don't say which request they
	// belong to, so there is one at a time.
	turn chan struct{}
	// ended is closed after err is set.
	ended chan struct{}
	err   error

	// users is guarded by pool.mu.
	users int

	sendMu sync.Mutex
	rpc    pb.Watch_WatchClient

	mu       sync.Mutex
	creating *subscription
	watches  map[int64]*subscription
}

// subscribe returns once etcd has created the watch. The caller must unsubscribe.
func (c *conn) subscribe(ctx context.Context, request *pb.WatchCreateRequest) (w *subscription, err error) {
	// "." and "/" are neighbours, so one range spans all of the lock's keys, and each revision arrives whole.
	request.Key, request.RangeEnd = []byte(c.keys.alive), []byte(c.keys.end)
	err = c.client.call(ctx, func(ctx context.Context, cc *grpc.ClientConn) (err error) {
		w, err = c.create(ctx, cc, request)
		return err
	})
	return w, err
}

func (c *conn) create(ctx context.Context, cc *grpc.ClientConn, request *pb.WatchCreateRequest) (*subscription, error) {
	w := &subscription{id: -1}
	err := errNoTurn
	for tries := 0; errors.Is(err, errNoTurn); tries++ {
		busy := w.stream
		if busy != nil {
			c.unsubscribe(w)
		}
		// A replay of the history would hold up the others.
		alone := request.StartRevision != 0 || tries == sharedTries
		w.stream = c.joinStream(ctx, cc, busy, alone)
		err = w.awaitTurn(ctx, alone)
	}
	if err == nil {
		w.mu.Lock()
		w.creating = w
		w.mu.Unlock()
		w.send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}})
		_, err = w.receive(ctx)
	}
	if err != nil {
		c.unsubscribe(w)
		return nil, err
	}
	return w, nil
}

var errNoTurn = errors.New("the stream is busy")

func (s *stream) awaitTurn(ctx context.Context, alone bool) error {
	var patience <-chan time.Time
	if !alone {
		patience = time.After(turnPatience)
	}
	select {
	case <-s.turn:
		return nil
	case <-patience:
		return errNoTurn
	case <-s.ended:
		return s.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *conn) joinStream(ctx context.Context, cc *grpc.ClientConn, busy *stream, alone bool) *stream {
	credentials := metadata.MD{}
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	for _, key := range []string{rpctypes.TokenFieldNameGRPC, rpctypes.MetadataRequireLeaderKey} {
		credentials.Set(key, outgoing[key]...)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.client.stream
	if s == nil || s == busy || alone || !maps.EqualFunc(s.credentials, credentials, slices.Equal) {
		ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(c.client.crew.ctx, credentials))
		s = &stream{credentials: credentials, cancel: cancel, turn: make(chan struct{}, 1), ended: make(chan struct{}), watches: map[int64]*subscription{}}
		if !alone {
			c.client.stream = s
		}
		p, client := c.pool, c.client
		client.crew.Go(func() {
			err := s.serve(ctx, cc)
			p.locked(func() { client.forget(s) })
			s.end(err)
		})
	}
	s.users++
	return s
}

// forget lets no more watches join s. The caller holds pool.mu.
func (c *sharedClient) forget(s *stream) {
	if c.stream == s {
		c.stream = nil
	}
}

func (c *conn) unsubscribe(w *subscription) {
	s := w.stream
	s.mu.Lock()
	id := w.id
	if delete(s.watches, id); s.creating == w {
		s.creating = nil
	}
	s.mu.Unlock()
	var last bool
	c.locked(func() {
		s.users--
		if last = s.users == 0; last {
			c.client.forget(s)
		}
	})
	if last {
		s.cancel()
	} else {
		s.drop(id)
	}
}

// drop has etcd cancel a watch, if it was created.
func (s *stream) drop(id int64) {
	if id >= 0 {
		s.send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: id}}})
	}
}

func (s *stream) send(request *pb.WatchRequest) {
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	_ = s.rpc.Send(request) // Recv tells why a stream broke.
}

// serve hands out the responses until the stream breaks.
func (s *stream) serve(ctx context.Context, cc *grpc.ClientConn) (err error) {
	if s.rpc, err = pb.NewWatchClient(cc).Watch(ctx); err != nil {
		return err
	}
	s.turn <- struct{}{}
	for {
		response, err := s.rpc.Recv()
		if err != nil {
			return err
		}
		if wanted := s.dispatch(response); response.Created {
			if !wanted && !response.Canceled {
				s.drop(response.WatchId)
			}
			select {
			case s.turn <- struct{}{}:
			default:
			}
		}
	}
}

func (s *stream) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	close(s.ended)
	for _, w := range s.watches {
		w.resume()
	}
	if s.creating != nil {
		s.creating.resume()
	}
}

func (s *stream) dispatch(response *pb.WatchResponse) (wanted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.watches[response.WatchId]
	if response.Created {
		if w, s.creating = s.creating, nil; w != nil && !response.Canceled {
			w.id, s.watches[response.WatchId] = response.WatchId, w
		}
	}
	if w == nil {
		return false
	}
	w.push(response)
	return true
}
