package carry

import (
	"context"
	"errors"
	"slices"
)

// ErrLost is election.ErrLost.
var ErrLost = errors.New("election: leadership lost")

// ErrSteppedDown is election.ErrSteppedDown.
var ErrSteppedDown = errors.New("election: stepped down")

// RunWork calls returned unless work panics. Its other goroutines may run until the
// process is gone, so a panic must not release the lock. It keeps its stack.
func RunWork(work, returned func()) {
	defer func() {
		if reason := recover(); reason != nil {
			panic(reason)
		}
		returned()
	}()
	work()
}

type joinedError interface {
	error
	Unwrap() []error
}

// IsCancellation reports whether err says no more than that the work was told to stop.
func IsCancellation(ctx context.Context, err error) bool {
	if joined, ok := errors.AsType[joinedError](err); ok && !errors.Is(context.Cause(ctx), joined) {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !IsCancellation(ctx, err) })
	}
	return err == nil || errors.Is(err, context.Canceled) || errors.Is(err, ErrLost) || errors.Is(err, ErrSteppedDown) ||
		errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))
}
