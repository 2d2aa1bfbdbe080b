package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

func (c *conn) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	if err := c.limit.Wait(ctx); err != nil {
		return err
	}
	if c.store.kind == kuberecord.Lease {
		return c.link.watchesIn(c.store.namespace).watch(ctx, c, deliver)
	}
	return c.watchAlone(ctx, deliver)
}

func (c *conn) watchAlone(ctx context.Context, deliver func(driver.Observation)) error {
	return c.stream(ctx, "metadata.name="+c.store.name, func(_ string, seen driver.Observation) { deliver(seen) })
}

// stream names no resourceVersion: then the server starts with the current state,
// where "0" may be stale and that of a read may be too old to start from.
func (c *conn) stream(ctx context.Context, selector string, deliver func(name string, seen driver.Observation)) error {
	err := c.events(ctx, url.Values{"fieldSelector": {selector}}, func(kind string, object *kuberecord.Object) bool {
		if kind == "DELETED" {
			deliver(object.Name, object.Deleted())
		} else {
			deliver(object.Name, object.Observation())
		}
		return true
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

// eventHandler reports whether it wants more events.
type eventHandler func(kind string, object *kuberecord.Object) bool

func (c *conn) events(ctx context.Context, query url.Values, handle eventHandler) error {
	s := c.store
	query.Set("watch", "true")
	body, err := c.open(ctx, Request{Method: http.MethodGet, Path: CollectionPath(s.kind, s.namespace), Query: query})
	if err == nil {
		defer body.Close()
		err = c.follow(body, handle)
	}
	if err != nil {
		return s.action("watch").explain(err)
	}
	return nil
}

func (c *conn) follow(body io.Reader, handle eventHandler) error {
	limited := &io.LimitedReader{R: body}
	events := json.NewDecoder(limited)
	for {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		limited.N = maxReply
		switch err := events.Decode(&event); {
		case err != nil && limited.N == 0:
			return errTooLong
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case event.Type == "ERROR":
			return streamError(event.Object)
		case event.Type == "BOOKMARK":
			continue
		}
		object, err := c.store.kind.Parse(event.Object)
		if err != nil || !handle(event.Type, object) {
			return err
		}
	}
}

func streamError(object []byte) error {
	status := new(StatusError)
	if err := json.Unmarshal(object, status); err != nil {
		return fmt.Errorf("unreadable error %.80q: %w", object, err)
	}
	return status
}
