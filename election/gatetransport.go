package election

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// Transport puts the writes of a Kubernetes client behind the gate: pass it to the Wrap
// method of a rest.Config. Reads pass, as do token and access reviews and the requests of
// elections. Exec, attach and port-forward count as writes until their stream is open.
//
// A write is a step. Under a context from Do it passes only in that term. Any other
// waits while the term has merely lapsed, and fails with ErrStandby if this replica
// hasn't led, or once another may have.
func (g *Gate) Transport(next http.RoundTripper) http.RoundTripper { return gatedTransport{g, next} }

type gatedTransport struct {
	gate *Gate
	next http.RoundTripper
}

// electionKey marks the context of an election's own requests.
type electionKey struct{}

func ungated(ctx context.Context) context.Context { return context.WithValue(ctx, electionKey{}, true) }

// WrappedRoundTripper lets client-go reach the transport underneath.
func (t gatedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t gatedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isWrite(request) || request.Context().Value(electionKey{}) != nil {
		return t.next.RoundTrip(request)
	}
	o, nested, err := t.gate.admit(request.Context(), true)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // A RoundTripper must, whatever happens.
		}
		return nil, fmt.Errorf("the write was not sent: %w", err)
	}
	defer o.leave()
	if nested {
		return t.next.RoundTrip(request)
	}
	ctx := &stepContext{Context: request.Context(), opening: o}
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil || response.StatusCode == http.StatusSwitchingProtocols || response.Body == nil {
		ctx.finish()
	} else {
		response.Body = stepBody{response.Body, ctx}
	}
	return response, err
}

// stepBody keeps a write's context for as long as its reply is read.
type stepBody struct {
	io.ReadCloser
	ctx *stepContext
}

func (b stepBody) Close() error {
	defer b.ctx.finish()
	return b.ReadCloser.Close()
}

func isWrite(request *http.Request) bool {
	// back counts the parts of the path from its end, since a proxy may add a prefix.
	parts := strings.Split(strings.TrimSuffix(request.URL.Path, "/"), "/")
	back := func(n int) string { return parts[max(len(parts)-n, 0)] }
	switch request.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions:
		return back(5) == "namespaces" && back(3) == "pods" && slices.Contains([]string{"exec", "attach", "portforward"}, back(1))
	case http.MethodPost:
		// That of a namespaced review is two parts further back.
		group := 3
		if back(3) == "namespaces" {
			group = 5
		}
		reviews := back(group) == "authentication.k8s.io" || back(group) == "authorization.k8s.io"
		return !reviews || back(group+1) != "apis" || !strings.HasSuffix(back(1), "reviews")
	}
	return true
}
