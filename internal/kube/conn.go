package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/time/rate"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

// maxRepositions bounds the chase after a ConfigMap that others keep editing.
const maxRepositions = 3

type conn struct {
	*Session
	store *store
	limit *rate.Limiter
	// lastFeed is guarded by the mutex of the lock's watches.
	lastFeed *feed
}

func (c *conn) Close() {
	c.store.census.conns.Add(-1)
	c.Session.Close()
}

func (c *conn) Get(ctx context.Context) (driver.Observation, error) {
	if err := c.limit.Wait(ctx); err != nil {
		return driver.Observation{}, err
	}
	seen, err := c.exchange(ctx, "get", Request{Method: http.MethodGet, Path: c.store.path()})
	if status, ok := errors.AsType[*StatusError](err); ok && c.store.action("get").missing(status) {
		return driver.Observation{Record: driver.Record{State: driver.Absent}}, nil
	}
	return seen, err
}

func (c *conn) Acquire(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	if err := c.limit.Wait(ctx); err != nil {
		return driver.Observation{}, err
	}
	s := c.store
	verb, object := "create", s.kind.New(s.name)
	if basis.Object != nil {
		var err error
		if object, err = s.parse(basis.Object); err != nil {
			return driver.Observation{}, err
		}
		verb = "update"
	}
	return s.withOwnerIfAllowed(verb, func(extras kuberecord.Extras) (driver.Observation, error) {
		return c.replace(ctx, verb, object, object.Acquire(&w), extras)
	})
}

func (c *conn) Renew(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return c.asHolder(ctx, basis, &w, (*kuberecord.Fields).Renew)
}

func (c *conn) Release(ctx context.Context, basis driver.Observation, w driver.Write) (driver.Observation, error) {
	return c.asHolder(ctx, basis, &w, (*kuberecord.Fields).Release)
}

func (c *conn) Request(ctx context.Context, basis driver.Observation, r *driver.Request) (driver.Observation, error) {
	if basis.Object == nil {
		return driver.Observation{}, driver.ErrConflict
	}
	if err := c.limit.Wait(ctx); err != nil {
		return driver.Observation{}, err
	}
	object, err := c.store.parse(basis.Object)
	if err != nil {
		return driver.Observation{}, err
	}
	body, err := object.WithRequest(r)
	if err != nil {
		return driver.Observation{}, err
	}
	return c.exchange(ctx, "update", Request{Method: http.MethodPut, Path: c.store.path(), Query: url.Values{"fieldManager": {kuberecord.RequestManager}}, Body: body})
}

type change func(*kuberecord.Fields, *driver.Write) kuberecord.Fields

// asHolder makes a change that is conditional on w's claim. It prefers a PUT,
// which needs no optional permission and which priority and fairness protects.
func (c *conn) asHolder(ctx context.Context, basis driver.Observation, w *driver.Write, apply change) (driver.Observation, error) {
	kind, origin := c.store.kind, basis.Origin
	w.Time = c.store.stamps.Next(&basis, w)
	for repositions := 0; basis.Holder == w.Holder && basis.Origin == origin; repositions++ {
		object, err := c.store.parse(basis.Object)
		if err != nil {
			return driver.Observation{}, err
		}
		next := apply(&object.Fields, w)
		var patch []byte
		if w.Overlap {
			patch = object.Patch(&next)
		}
		if patch == nil {
			return c.replace(ctx, "update", object, next, kuberecord.Extras{})
		}
		seen, err := c.exchange(ctx, "patch", Request{Method: http.MethodPatch, Path: c.store.path(), Query: c.manager(&next), Body: patch})
		if kind == kuberecord.Lease || !errors.Is(err, driver.ErrConflict) || repositions == maxRepositions {
			return seen, err
		}
		// A ConfigMap's patch finds the holder by its place among the field
		// managers, which somebody's edit of another field may have moved.
		if basis, err = c.Get(ctx); err != nil {
			break
		}
	}
	return driver.Observation{}, driver.ErrConflict
}

func (c *conn) replace(ctx context.Context, verb string, object *kuberecord.Object, next kuberecord.Fields, extras kuberecord.Extras) (driver.Observation, error) {
	// An acquire, which alone has extras, is never a mere renewal.
	body := object.Renewal(&next)
	if body == nil {
		var err error
		if body, err = object.Replacement(&next, extras); err != nil {
			return driver.Observation{}, err
		}
	}
	request := Request{Method: http.MethodPut, Path: c.store.path(), Query: c.manager(&next), Body: body}
	if verb == "create" {
		request.Method, request.Path = http.MethodPost, CollectionPath(c.store.kind, c.store.namespace)
	}
	return c.exchange(ctx, verb, request)
}

func (c *conn) manager(next *kuberecord.Fields) url.Values {
	return url.Values{"fieldManager": {c.store.kind.Manager(next)}}
}

func (c *conn) exchange(ctx context.Context, verb string, request Request) (driver.Observation, error) {
	reply, err := c.Do(ctx, request)
	if err != nil {
		return driver.Observation{}, c.store.action(verb).explain(err)
	}
	object, err := c.store.parse(reply)
	if err != nil {
		return driver.Observation{}, fmt.Errorf("reply to %s: %w", verb, err)
	}
	return object.Observation(), nil
}
