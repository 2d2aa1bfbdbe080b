package kube

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// maxReply is several times the greatest object that the API server stores.
const maxReply = 16 << 20

var errTooLong = fmt.Errorf("the reply is longer than %d bytes, which no Kubernetes object is", maxReply)

// Session sends requests over one link of a Transport.
type Session struct {
	transport *Transport
	// link is guarded by transport.mu.
	link *link
}

// Request is one call to the API server.
type Request struct {
	Method string
	// Path is such as "/api/v1/namespaces/shop".
	Path  string
	Query url.Values
	// Body is JSON, and for a PATCH a JSON Patch.
	Body []byte
	// Accept is a form of JSON other than the plain one.
	Accept string
}

// Do sends the request once and returns the reply. A refusal is a *StatusError.
func (s *Session) Do(ctx context.Context, request Request) ([]byte, error) {
	body, err := s.open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return readReply(body)
}

// Stream is like Do, for a reply of any length. The caller must close it, once.
func (s *Session) Stream(ctx context.Context, request Request) (io.ReadCloser, error) {
	return s.open(ctx, request)
}

// Close must be called once, after every call has returned.
func (s *Session) Close() { s.transport.leave(s.current()) }

func (s *Session) current() *link {
	s.transport.mu.Lock()
	defer s.transport.mu.Unlock()
	return s.link
}

// hold keeps the link open until the caller leaves it, even if the session moves.
func (s *Session) hold() *link {
	s.transport.mu.Lock()
	defer s.transport.mu.Unlock()
	s.link.users++
	return s.link
}

// moveTo takes a link that has other users.
func (s *Session) moveTo(next *link) {
	s.transport.mu.Lock()
	former := s.link
	s.link = next
	next.users++
	s.transport.mu.Unlock()
	s.transport.leave(former)
}

// heldBody leaves its link when it is closed.
type heldBody struct {
	io.ReadCloser
	link *link
}

func (b heldBody) Close() error {
	defer b.link.transport.leave(b.link)
	return b.ReadCloser.Close()
}

func (s *Session) open(ctx context.Context, r Request) (io.ReadCloser, error) {
	target := s.transport.server.JoinPath(r.Path)
	target.RawQuery = r.Query.Encode()
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, http.MethodGet), target.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", cmp.Or(r.Accept, "application/json"))
	if r.Method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/json-patch+json")
	} else if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	l := s.hold()
	response, err := l.roundTrip(request)
	if err != nil {
		s.transport.leave(l)
		return nil, err
	}
	if response.Body = (heldBody{response.Body, l}); response.StatusCode/100 == 2 {
		l.servedAt.Store(int64(time.Since(l.born)))
		return response.Body, nil
	}
	defer response.Body.Close()
	body, _ := readReply(response.Body) // the code says enough without it
	return nil, refusal(response, body)
}

func readReply(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxReply+1))
	if len(data) > maxReply {
		return nil, errTooLong
	}
	return data, err
}
