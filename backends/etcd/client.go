package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// login is a user and password, or a token, or neither.
type login struct{ user, password, token string }

func loginOf(config clientv3.Config) (login, error) {
	switch {
	case config.Token != "" && (config.Username != "" || config.Password != ""):
		return login{}, errors.New("etcd: Config has both a Token and a Username or Password; keep one way to log in")
	case config.Username == "" && config.Password != "":
		return login{}, errors.New("etcd: Config has a Password but no Username; set both or neither")
	}
	return login{config.Username, config.Password, config.Token}, nil
}

// client calls one member through the gRPC connection of a clientv3.Client.
// That type's own methods don't suit an election: they wait for a connection
// instead of saying why there is none, retry unseen, and log in again, at the
// cost of a password hash on the server, for every stream.
type client struct {
	endpoint string
	login    login
	etcd     *clientv3.Client
	// unusable is why etcd is nil.
	unusable error
	// token is nil until the first login. It isn't shared between clients,
	// because a restored etcd can hang on a token from before the restore.
	token atomic.Pointer[string]
	// loggingIn lets one call at a time do so, as each costs etcd a password hash.
	loggingIn chan struct{}
}

func newClient(config clientv3.Config, endpoint string, login login) *client {
	c := &client{endpoint: endpoint, login: login, loggingIn: make(chan struct{}, 1)}
	// The first endpoint's scheme decides on TLS for all, so narrow them afterwards.
	if c.etcd, c.unusable = clientv3.New(config); c.unusable == nil {
		c.etcd.SetEndpoints(endpoint)
	}
	if !c.hasPassword() {
		c.token.Store(&login.token)
	}
	return c
}

func (c *client) hasPassword() bool { return c.login.password != "" }

func (c *client) close() {
	if c.etcd != nil {
		_ = c.etcd.Close() // It fails only when called twice.
	}
}

// call runs rpc, and once more after a new login if etcd turned the token away.
// Streams that rpc opened end when it returns.
func (c *client) call(ctx context.Context, rpc func(context.Context, *grpc.ClientConn) error) error {
	if c.unusable != nil {
		return c.unusable
	}
	// A member that is cut off from its cluster would otherwise just go quiet.
	ctx = clientv3.WithRequireLeader(ctx)
	try := func(token string) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if token != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
		}
		return clientv3.ContextError(ctx, rpc(ctx, c.etcd.ActiveConnection()))
	}
	known := c.token.Load()
	if known != nil {
		if err := try(*known); !c.hasPassword() || !needsLogin(err) {
			return err
		}
	}
	token, err := c.logIn(ctx, known)
	if err != nil {
		return err
	}
	return try(token)
}

// logIn replaces the stale token, unless another call has done so meanwhile.
func (c *client) logIn(ctx context.Context, stale *string) (string, error) {
	select {
	case c.loggingIn <- struct{}{}:
		defer func() { <-c.loggingIn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if token := c.token.Load(); token != stale {
		return *token, nil
	}
	reply, err := pb.NewAuthClient(c.etcd.ActiveConnection()).Authenticate(ctx,
		&pb.AuthenticateRequest{Name: c.login.user, Password: c.login.password})
	if err = clientv3.ContextError(ctx, err); err != nil && !errors.Is(err, rpctypes.ErrAuthNotEnabled) {
		return "", fmt.Errorf("logging in as %q: %w", c.login.user, err)
	}
	token := reply.GetToken()
	c.token.Store(&token)
	return token, nil
}

func (c *client) txn(ctx context.Context, request *pb.TxnRequest) (reply *pb.TxnResponse, err error) {
	err = c.call(ctx, func(ctx context.Context, cc *grpc.ClientConn) (err error) {
		reply, err = pb.NewKVClient(cc).Txn(ctx, request)
		return err
	})
	return reply, err
}

func (c *client) grant(ctx context.Context, ttl time.Duration) (granted grant, err error) {
	err = c.call(ctx, func(ctx context.Context, cc *grpc.ClientConn) error {
		reply, err := pb.NewLeaseClient(cc).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: int64(ttl / time.Second)})
		granted = grant{reply.GetID(), time.Duration(reply.GetTTL()) * time.Second}
		return err
	})
	return granted, err
}

func (c *client) revoke(ctx context.Context, lease int64) error {
	return c.call(ctx, func(ctx context.Context, cc *grpc.ClientConn) error {
		_, err := pb.NewLeaseClient(cc).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease})
		return err
	})
}

// grantedTTL is zero for a lease that has ended. Any user may ask.
func (c *client) grantedTTL(ctx context.Context, lease int64) (ttl time.Duration, err error) {
	err = c.call(ctx, func(ctx context.Context, cc *grpc.ClientConn) error {
		reply, err := pb.NewLeaseClient(cc).LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: lease})
		ttl = time.Duration(reply.GetGrantedTTL()) * time.Second
		return err
	})
	return ttl, err
}

// keepAlive returns rpctypes.ErrLeaseNotFound if the lease has ended.
func (c *client) keepAlive(ctx context.Context, lease int64) error {
	return c.call(ctx, func(ctx context.Context, cc *grpc.ClientConn) error {
		stream, err := pb.NewLeaseClient(cc).LeaseKeepAlive(ctx)
		if err != nil {
			return err
		}
		_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: lease}) // Recv tells why a stream broke.
		reply, err := stream.Recv()
		if err == nil && reply.TTL <= 0 {
			return rpctypes.ErrGRPCLeaseNotFound
		}
		return err
	})
}
