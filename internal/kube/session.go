package kube

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// maxReply is several times the greatest object that the API server stores.
const maxReply = 16 << 20

var errTooLong = fmt.Errorf("the reply is longer than %d bytes, which no Kubernetes object is", maxReply)

// Session sends requests over one link of a Transport.
type Session struct{ link *link }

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

// Stream is like Do, for a reply of any length. The caller must close it.
func (s *Session) Stream(ctx context.Context, request Request) (io.ReadCloser, error) {
	return s.open(ctx, request)
}

// Close must be called once, after every call has returned.
func (s *Session) Close() { s.link.transport.leave(s.link) }

func (s *Session) open(ctx context.Context, r Request) (io.ReadCloser, error) {
	target := s.link.transport.server.JoinPath(r.Path)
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
	response, err := s.link.roundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 2 {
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
