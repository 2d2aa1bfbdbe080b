package etcd

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold/leasehold/election/driver"
)

// Watch subscribes and then reads, so that it misses nothing and needs no
// history, which may have been compacted.
func (c *conn) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	w, err := c.subscribe(ctx, &pb.WatchCreateRequest{})
	if err != nil {
		return c.explain(watching, err)
	}
	defer c.unsubscribe(w)
	s, err := c.transact(ctx, reading, nil)
	if err != nil {
		return err
	}
	changed := func() error {
		c.prepare(ctx)
		seen, err := c.show(ctx, s)
		if err == nil {
			deliver(seen)
		}
		return err
	}
	for err = changed(); err == nil; {
		var response *pb.WatchResponse
		if response, err = w.receive(ctx); errors.Is(err, rpctypes.ErrCompacted) || errors.Is(err, errBacklog) {
			return nil
		} else if err != nil {
			return c.explain(watching, err)
		}
		err = s.follow(response.Events, changed)
	}
	return err
}

// follow applies whole revisions, and calls changed after each that concerns the lock.
func (s *snapshot) follow(events []*mvccpb.Event, changed func() error) error {
	concerned := false
	for i, event := range events {
		revision, kv := event.Kv.ModRevision, event.Kv
		if revision <= s.revision {
			continue
		}
		if event.Type == mvccpb.Event_DELETE {
			kv = nil
		}
		concerned = s.set(string(event.Kv.Key), kv) || concerned
		if i+1 < len(events) && events[i+1].Kv.ModRevision == revision {
			continue
		}
		s.revision = revision
		if concerned {
			if err := changed(); err != nil {
				return err
			}
		}
		concerned = false
	}
	return nil
}
