package election

import (
	"context"
	"sync/atomic"
)

// stepContext ends with its parent, with the steps of its opening, or once its own step
// is finished. Joining those costs several times what the rest of a step does, so it is
// put off until somebody looks.
type stepContext struct {
	context.Context
	opening *opening
	joined  atomic.Pointer[joinedContext]
}

type joinedContext struct {
	context.Context
	finish func()
}

// finished stands for a context that nobody looked at in time.
var finished joinedContext

func (c *stepContext) join() context.Context {
	for {
		old := c.joined.Load()
		if old != nil && old != &finished {
			return old.Context
		}
		ctx, cancel := context.WithCancelCause(c.Context)
		end := c.opening.ctx
		stop := context.AfterFunc(end, func() { cancel(context.Cause(end)) })
		joined := &joinedContext{ctx, func() {
			stop()
			cancel(nil)
		}}
		if end.Err() != nil {
			cancel(context.Cause(end))
		}
		won := c.joined.CompareAndSwap(old, joined)
		if !won || old == &finished {
			joined.finish()
		}
	}
}

func (c *stepContext) finish() {
	if !c.joined.CompareAndSwap(nil, &finished) {
		if joined := c.joined.Load(); joined != &finished {
			joined.finish()
		}
	}
}

func (c *stepContext) Done() <-chan struct{} { return c.join().Done() }

func (c *stepContext) Err() error {
	if c.joined.Load() == nil && c.Context.Err() == nil && c.opening.ctx.Err() == nil {
		return nil
	}
	return c.join().Err()
}

func (c *stepContext) Value(key any) any {
	if key == c.opening.gate {
		return c.opening
	}
	return c.join().Value(key)
}
