package kube

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

func (c *conn) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	return carry.Await(ctx, c, deliver)
}

func (c *conn) Subscribe(ctx context.Context, deliver func(driver.Observation), ended func(error)) {
	switch err := c.limit.Wait(ctx); {
	case err != nil:
		ended(err)
	case c.store.kind == kuberecord.Lease:
		c.store.census.watches.subscribe(ctx, c, deliver, ended)
	default:
		ended(c.watchAlone(ctx, deliver))
	}
}

func (c *conn) watchAlone(ctx context.Context, deliver func(driver.Observation)) error {
	return c.stream(ctx, "metadata.name="+c.store.name, c.store.parse, func(_ string, seen driver.Observation) bool {
		deliver(seen)
		return true
	})
}

// stream names no resourceVersion: then the server starts with the current state,
// where "0" may be stale and that of a read may be too old to start from.
func (c *conn) stream(ctx context.Context, selector string, parse parseFunc, deliver func(name string, seen driver.Observation) (more bool)) error {
	err := c.events(ctx, url.Values{"fieldSelector": {selector}}, parse, func(kind string, object *kuberecord.Object) bool {
		if kind == "DELETED" {
			return deliver(object.Name, object.Deleted())
		}
		return deliver(object.Name, object.Observation())
	})
	// The watch fell behind the server's history, which a new one cures.
	if tooOld(err) != nil {
		return nil
	}
	return err
}

func tooOld(err error) *StatusError {
	if status, ok := errors.AsType[*StatusError](err); ok && status.Code == http.StatusGone {
		return status
	}
	return nil
}

// parseFunc doesn't keep data.
type parseFunc func(data []byte) (*kuberecord.Object, error)

// eventHandler reports whether it wants more events.
type eventHandler func(kind string, object *kuberecord.Object) bool

func (c *conn) events(ctx context.Context, query url.Values, parse parseFunc, handle eventHandler) error {
	s := c.store
	query.Set("watch", "true")
	body, err := c.open(ctx, Request{Method: http.MethodGet, Path: CollectionPath(s.kind, s.namespace), Query: query})
	if err == nil {
		defer body.Close()
		err = follow(body, parse, handle)
	}
	if err != nil {
		return s.action("watch").explain(err)
	}
	return nil
}

// follow reads events, which the server sends one to a line.
func follow(body io.Reader, parse parseFunc, handle eventHandler) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(make([]byte, 2048), maxReply)
	lines.Split(wholeLines)
	for lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		kind, data, err := splitEvent(lines.Bytes())
		switch {
		case err != nil:
			return err
		case kind == "ERROR":
			return streamError(data)
		case kind == "BOOKMARK":
			continue
		}
		object, err := parse(data)
		if err != nil || !handle(kind, object) {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLong
	}
	return lines.Err()
}

// wholeLines tells a stream that was cut within an event from one that ended.
func wholeLines(data []byte, atEOF bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEOF)
	if advance > 0 && data[advance-1] != '\n' && !json.Valid(line) {
		return 0, nil, io.ErrUnexpectedEOF
	}
	return advance, line, err
}

// splitEvent spares the commonest event a decoding: its object is checked when it is parsed.
func splitEvent(line []byte) (kind string, object []byte, err error) {
	if rest, ok := bytes.CutPrefix(line, []byte(`{"type":"MODIFIED","object":`)); ok && bytes.HasSuffix(rest, []byte("}}")) {
		return "MODIFIED", rest[:len(rest)-1], nil
	}
	var event struct {
		Type   string
		Object json.RawMessage
	}
	err = json.Unmarshal(line, &event)
	return event.Type, event.Object, err
}

func streamError(object []byte) error {
	status := new(StatusError)
	if err := json.Unmarshal(object, status); err != nil {
		return fmt.Errorf("unreadable error %.80q: %w", object, err)
	}
	return status
}
