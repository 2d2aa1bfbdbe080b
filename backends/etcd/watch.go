package etcd

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
)

// watcher follows a lock's keys. It has a goroutine only while there is news.
type watcher struct {
	conn    *conn
	ctx     context.Context
	deliver func(driver.Observation)
	ended   func(error)
	sub     *subscription
	seen    *snapshot
}

func (c *conn) Watch(ctx context.Context, deliver func(driver.Observation)) error {
	return carry.Await(ctx, c, deliver)
}

// Subscribe reads only once it has subscribed, so that it misses nothing and needs no
// history, which may have been compacted.
func (c *conn) Subscribe(ctx context.Context, deliver func(driver.Observation), ended func(error)) {
	sub, err := c.subscribe(ctx, &pb.WatchCreateRequest{})
	if err != nil {
		ended(c.explain(watching, err))
		return
	}
	stop := context.AfterFunc(ctx, sub.wake)
	w := &watcher{conn: c, ctx: ctx, deliver: deliver, sub: sub, ended: func(err error) {
		stop()
		c.unsubscribe(sub)
		ended(err)
	}}
	if w.seen, err = c.transact(ctx, reading, nil); err == nil {
		err = w.changed()
	}
	if err != nil {
		w.ended(err)
		return
	}
	w.catchUp()
}

func (w *watcher) catchUp() {
	for !w.sub.park(w.ctx, w.catchUp) {
		response, err := w.sub.take(w.ctx)
		switch {
		case errors.Is(err, rpctypes.ErrCompacted), errors.Is(err, errBacklog):
			w.ended(nil)
			return
		case err != nil:
			err = w.conn.explain(watching, err)
		default:
			err = w.seen.follow(response.Events, w.changed)
		}
		if err != nil {
			w.ended(err)
			return
		}
	}
}

func (w *watcher) changed() error {
	w.conn.prepare(w.ctx)
	seen, err := w.conn.show(w.ctx, w.seen)
	if err == nil {
		w.deliver(seen)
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
