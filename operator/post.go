package operator

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/leasehold/leasehold/election"
)

// post is something that one replica holds at a time: the lead, or a shard.
type post struct {
	gate *election.Gate
	// held is the context of the latest term's work, or nil before the first.
	held atomic.Pointer[context.Context]
}

func newPosts(count int) []post {
	posts := make([]post, count)
	for i := range posts {
		posts[i].gate = election.NewGate()
	}
	return posts
}

// step is what a context tells of the term that it runs in.
type step struct {
	gate *election.Gate
	term *election.Term
}

type stepKey struct{}

// TermFrom returns the term that a Reconcile or a runnable works in, for its fencing token.
// It is nil if ctx belongs to something that needs no leader election.
func TermFrom(ctx context.Context) *election.Term {
	s, _ := ctx.Value(stepKey{}).(step)
	return s.term
}

// do waits for a term and calls work in it, unless ctx ends first.
func (p *post) do(ctx context.Context, work func(context.Context)) {
	// The gate fails only when ctx ends.
	_ = p.gate.Do(ctx, func(ctx context.Context, term *election.Term) error {
		work(context.WithValue(ctx, stepKey{}, step{p.gate, term}))
		return nil
	})
}

// doIfHeld is do that waits for no later term.
func (p *post) doIfHeld(ctx context.Context, work func(context.Context)) {
	held := p.held.Load()
	if held == nil || (*held).Err() != nil {
		return
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(*held, func() { cancel(context.Cause(*held)) })()
	p.do(ctx, work)
}

// stepTransport lets the writes of a step pass only in its term. Those of webhooks and
// the like are left alone, as they run on standbys too.
type stepTransport struct{ next http.RoundTripper }

func (t stepTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if s, ok := request.Context().Value(stepKey{}).(step); ok {
		return s.gate.Transport(t.next).RoundTrip(request)
	}
	return t.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (t stepTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
