// Package grpcrelay stands before etcd and gives each message its own fate,
// which a relay of bytes can't.
package grpcrelay

import (
	"context"
	"errors"
	"io"
	"net"
	"path"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/test/rig/proc"
)

// Hooks decide on messages and learn of answers. Calls are concurrent.
type Hooks interface {
	// Request gives the fate of a message from the client.
	Request() profile.Fate
	// EventDelay holds back a message that answers no request.
	EventDelay() time.Duration
	// Answered follows a successful reply, with a method such as "Txn".
	Answered(method string, took time.Duration)
}

// Relay forwards calls from a loopback port to one member.
type Relay struct {
	hooks    Hooks
	listener net.Listener
	server   *grpc.Server
	upstream *grpc.ClientConn
}

// message keeps all fields, as unknown ones, so it stands for any type.
type message = emptypb.Empty

var errInjected = status.Error(codes.Unavailable, "injected fault")

// New starts a relay to the host:port target. The caller must Close it.
func New(target string, hooks Hooks) (*Relay, error) {
	upstream, err := grpc.NewClient(target, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	r := &Relay{hooks: hooks, upstream: upstream}
	if r.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, errors.Join(err, upstream.Close())
	}
	r.server = grpc.NewServer(grpc.UnknownServiceHandler(r.serve))
	go func() { _ = r.server.Serve(r.listener) }() // ends with Close
	return r, nil
}

// Addr returns the host:port for clients.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Close ends the relay and its calls.
func (r *Relay) Close() {
	r.server.Stop()
	_ = r.upstream.Close()
}

func (r *Relay) serve(_ any, client grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(client)
	headers, _ := metadata.FromIncomingContext(client.Context())
	ctx := metadata.NewOutgoingContext(client.Context(), headers)
	if name := path.Base(method); name == "Watch" || name == "LeaseKeepAlive" {
		return r.stream(ctx, method, client)
	}
	return r.call(ctx, method, client)
}

func (r *Relay) call(ctx context.Context, method string, client grpc.ServerStream) error {
	var request, reply message
	if err := client.RecvMsg(&request); err != nil {
		return err
	}
	arrived, fate := time.Now(), r.hooks.Request()
	if fate.Hang {
		<-ctx.Done()
		return ctx.Err()
	}
	// A request is on its way whatever the client does.
	time.Sleep(fate.Delay)
	err := errInjected
	if !fate.Fail {
		err = r.upstream.Invoke(context.WithoutCancel(ctx), method, &request, &reply)
	}
	if !proc.Sleep(ctx, fate.ReplyDelay) {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	r.hooks.Answered(path.Base(method), time.Since(arrived))
	return client.SendMsg(&reply)
}

// parcel is a message on a stream. A reply inherits the fields of its request.
type parcel struct {
	*message
	profile.Fate
	arrived, due time.Time
}

// inFlight is more than a client sends on one stream within any latency.
const inFlight = 256

// stream keeps a watch's messages in order. Keep-alives may overtake each other,
// and one that hangs is dropped: both are kinder to the concurrency package than
// a stream that stalls. A message that fails breaks the stream.
func (r *Relay) stream(ctx context.Context, method string, client grpc.ServerStream) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	server, err := r.upstream.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	requests, unanswered, replies := make(chan parcel, inFlight), make(chan parcel, inFlight), make(chan parcel, inFlight)
	post := func(queue chan<- parcel, p parcel) {
		if path.Base(method) == "Watch" {
			enqueue(ctx, queue, p)
		} else {
			time.AfterFunc(time.Until(p.due), func() { enqueue(ctx, queue, p) })
		}
	}
	go func() {
		// A client that only stops sending still wants its replies.
		_ = receive(client, func(m *message) {
			if now, fate := time.Now(), r.hooks.Request(); !fate.Hang {
				post(requests, parcel{m, fate, now, now.Add(fate.Delay)})
			}
		})
	}()
	go func() {
		end(deliver(ctx, requests, func(p parcel) error {
			if p.Fail {
				return errInjected
			}
			enqueue(ctx, unanswered, p)
			return server.SendMsg(p.message)
		}))
	}()
	go func() {
		end(receive(server, func(m *message) {
			var p parcel
			select {
			case p = <-unanswered:
			default:
				p.ReplyDelay = r.hooks.EventDelay()
			}
			p.message, p.due = m, time.Now().Add(p.ReplyDelay)
			post(replies, p)
		}))
	}()
	err = deliver(ctx, replies, func(p parcel) error {
		if !p.arrived.IsZero() {
			r.hooks.Answered(path.Base(method), time.Since(p.arrived))
		}
		return client.SendMsg(p.message)
	})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func receive(from interface{ RecvMsg(any) error }, each func(*message)) error {
	for {
		m := new(message)
		if err := from.RecvMsg(m); err != nil {
			return err
		}
		each(m)
	}
}

func enqueue(ctx context.Context, queue chan<- parcel, p parcel) {
	select {
	case queue <- p:
	case <-ctx.Done():
	}
}

func deliver(ctx context.Context, queue <-chan parcel, send func(parcel) error) error {
	for {
		select {
		case p := <-queue:
			if !proc.Sleep(ctx, time.Until(p.due)) {
				return context.Cause(ctx)
			}
			if err := send(p); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
