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
)

// Watch names no resourceVersion: then the server starts with the current state,
// where "0" may be stale and that of a read may be too old to start from.
func (c *conn) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	if err := c.limit.Wait(ctx); err != nil {
		return err
	}
	s := c.store
	body, err := c.open(ctx, Request{
		Method: http.MethodGet, Path: CollectionPath(s.kind, s.namespace),
		Query: url.Values{"watch": {"true"}, "fieldSelector": {"metadata.name=" + s.name}},
	})
	if err == nil {
		defer body.Close()
		err = c.follow(body, deliver)
	}
	if err != nil {
		return s.action("watch").explain(err)
	}
	return nil
}

func (c *conn) follow(body io.Reader, deliver func(driver.Observation)) error {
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
		if err != nil {
			return err
		}
		if event.Type == "DELETED" {
			deliver(object.Deleted())
		} else {
			deliver(object.Observation())
		}
	}
}

func streamError(object []byte) error {
	status := new(StatusError)
	if err := json.Unmarshal(object, status); err != nil {
		return fmt.Errorf("unreadable error %.80q: %w", object, err)
	}
	// The watch fell behind the server's history, which a new one cures.
	if status.Code == http.StatusGone {
		return nil
	}
	return status
}
