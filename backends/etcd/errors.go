package etcd

import (
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/leasehold/leasehold/election/driver"
)

// access is what a call does with the keys.
type access string

const (
	reading  access = "read"
	writing  access = "write"
	watching access = "watch"
)

const renameAdvice = "give the lock a name that is not a prefix of other data"

// needsLogin reports whether etcd refused a call, unapplied, for want of a current token.
func needsLogin(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}

// explain puts a failure in the terms of the driver contract.
func (c *conn) explain(verb access, err error) error {
	denied := &driver.DeniedError{Verb: string(verb), Resource: fmt.Sprintf("the keys of etcd lock %q", c.keys.name)}
	switch {
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		denied.Optional = verb == watching
		denied.Err = fmt.Errorf("%w; its role needs readwrite on the prefix %q and read on the prefix %q, and should have readwrite on the key %q",
			err, c.keys.name+".", c.keys.sessions, c.keys.guard)
		return denied
	case errors.Is(err, rpctypes.ErrAuthFailed), errors.Is(err, rpctypes.ErrInvalidAuthToken), errors.Is(err, rpctypes.ErrUserEmpty):
		denied.Err = fmt.Errorf("%w; check the user and password, token or client certificate", err)
		return denied
	case errors.Is(err, rpctypes.ErrTooManyRequests):
		return &driver.ThrottledError{Err: err}
	case errors.Is(err, rpctypes.ErrNoSpace):
		// Not a DeniedError: the write that raises the alarm is applied.
		return fmt.Errorf("etcd is out of space and refuses writes, so a leader may carry on but nobody can acquire or release the lock; compact and defragment it, then run `etcdctl alarm disarm`: %w", err)
	case status.Code(err) == codes.ResourceExhausted:
		// etcd's own errors with this code are no longer gRPC statuses here.
		return fmt.Errorf("etcd at %s: %w; if that is because of the data under %q, %s", c.client.endpoint, err, c.keys.sessions, renameAdvice)
	}
	return fmt.Errorf("etcd at %s: %w", c.client.endpoint, err)
}
