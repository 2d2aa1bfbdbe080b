package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// queuePatience is how long a request without a deadline waits behind another
// that the plugin is holding up. An elector sets none, and hears nothing more of
// a request that it gave up on, so it must be told sooner.
const queuePatience = time.Second

// ErrPluginHangs is in the error of a request that never got its credentials.
var ErrPluginHangs = errors.New("has not returned, so the server wasn't asked")

// plugin is a source of credentials that may hang. It knows no context, and
// client-go has every request wait for it.
type plugin struct {
	name string
	// turn is held by the request that is getting its credentials, even once it
	// was abandoned. So a plugin that hangs keeps one goroutine.
	turn chan struct{}
}

// pluginOf returns nil if config has none.
func pluginOf(config *rest.Config) *plugin {
	p := &plugin{turn: make(chan struct{}, 1)}
	switch {
	case config.ExecProvider != nil:
		p.name = fmt.Sprintf("credential plugin %q", config.ExecProvider.Command)
	case config.AuthProvider != nil:
		p.name = fmt.Sprintf("auth provider %q", config.AuthProvider.Name)
	default:
		return nil
	}
	return p
}

// authenticate adds config's credentials to the requests that go to base.
func (p *plugin) authenticate(config *transport.Config, base http.RoundTripper) (http.RoundTripper, error) {
	if p == nil {
		return transport.HTTPWrappersForConfig(config, base)
	}
	next, err := transport.HTTPWrappersForConfig(config, roundTripFunc(func(request *http.Request) (*http.Response, error) {
		if pass, ok := request.Context().Value(passKey{}).(func()); ok {
			pass()
		}
		return base.RoundTrip(request)
	}))
	return roundTripFunc(func(request *http.Request) (*http.Response, error) { return p.roundTrip(next, request) }), err
}

// passKey is the context's key for a function to call once a request has its credentials.
type passKey struct{}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (p *plugin) roundTrip(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var queueEnds, waitEnds <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		// At the deadline itself the caller would blame the server.
		waitEnds = time.After(time.Until(deadline) / 10 * 9)
		queueEnds = waitEnds
	} else {
		queueEnds = time.After(queuePatience)
	}
	select {
	case p.turn <- struct{}{}:
	case <-queueEnds:
		return nil, p.hangs(context.DeadlineExceeded)
	case <-ctx.Done():
		return nil, p.hangs(ctx.Err())
	}

	passed := make(chan struct{})
	pass := sync.OnceFunc(func() { <-p.turn; close(passed) })
	results := make(chan result)
	go func() {
		response, err := next.RoundTrip(request.WithContext(context.WithValue(ctx, passKey{}, pass)))
		pass()
		select {
		case results <- result{response, err}:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close() // Nobody will take it.
			}
		}
	}()
	select {
	case <-passed:
	case <-waitEnds:
		return nil, p.hangs(context.DeadlineExceeded)
	case <-ctx.Done():
		return nil, p.hangs(ctx.Err())
	}
	// The plugin runs again after a 401.
	select {
	case r := <-results:
		return r.response, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *plugin) hangs(cause error) error {
	return fmt.Errorf("the %s %w; if it hangs, end it or restart this process: %w", p.name, ErrPluginHangs, cause)
}

type result struct {
	response *http.Response
	err      error
}
