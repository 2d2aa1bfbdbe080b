package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/serial"
)

// ownWatches is how many Leases in a namespace get a watch each. More
// share a watch of the namespace, which spares both ends a stream and its buffers
// for each. ConfigMaps never do: the others in their namespace may be large.
const ownWatches = 8

// watches are those of one transport on the Leases of one namespace.
type watches struct {
	mu  sync.Mutex
	own int
	// feed is the one to join, or nil.
	feed *feed
	// deniedOn is the serial of the last link on which the Role covered only some Leases by name.
	deniedOn uint64
}

// feed is one watch of a namespace. Its maps are by name, and guarded by watches.mu.
type feed struct {
	// link is that of all its followers too, since its events vouch for their connections.
	link      *link
	latest    map[string]*driver.Observation
	followers map[string][]*follower
	census    *census
	// ours is the most that the census has counted.
	ours int64

	cancel context.CancelFunc
	// err is why it has to end, and ended is closed once it has.
	err   error
	ended chan struct{}
}

// follower is one watch that a feed serves. It has no goroutine while it waits.
type follower struct {
	store   *store
	deliver func(driver.Observation)
	// finish is called once, with the reason for the end. It is nil from then on, and guarded by watches.mu.
	finish func(error)
	queue  serial.Queue
}

// backlog is how far a follower may fall behind before it misses states, as one that polls does.
const backlog = 16

func (f *follower) send(seen *driver.Observation) {
	if f.finish != nil {
		f.queue.Add(backlog, func() { f.deliver(*seen) })
	}
}

func (f *follower) end(err error) {
	if finish := f.finish; finish != nil {
		f.finish = nil
		f.queue.Add(backlog, func() { finish(err) })
	}
}

func (ws *watches) subscribe(ctx context.Context, c *conn, deliver func(driver.Observation), ended func(error)) {
	alone := func() {
		err := c.watchAlone(ctx, deliver)
		ws.countOwn(-1)
		ended(err)
	}
	ws.mu.Lock()
	f := ws.feedFor(c)
	if f == nil {
		ws.own++
		ws.mu.Unlock()
		alone()
		return
	}
	defer ws.mu.Unlock()
	me, name := &follower{store: c.store, deliver: deliver}, c.store.name
	stop := context.AfterFunc(ctx, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		me.end(ctx.Err())
	})
	me.finish = func(err error) {
		stop()
		ws.leave(f, name, me)
		if !isDenied(err) && !errors.Is(err, errCrowded) {
			ended(err)
			return
		}
		ws.countOwn(1)
		alone()
	}
	if seen, exists := f.latest[name]; exists {
		me.send(seen)
	}
	c.lastFeed, f.followers[name] = f, append(f.followers[name], me)
}

func isDenied(err error) bool {
	_, denied := errors.AsType[*driver.DeniedError](err)
	return denied
}

func (ws *watches) countOwn(n int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.own += n
}

// feedFor returns nil if c is to have a watch of its own. The caller holds mu.
func (ws *watches) feedFor(c *conn) *feed {
	// An elector comes back to a feed that still runs only if it found that behind.
	behind := ws.feed != nil && ws.feed == c.lastFeed
	l := c.current()
	if l.serial <= ws.deniedOn || ws.own < ownWatches || behind || ws.feed == nil && !c.store.census.worthATry() {
		return nil
	}
	// A feed on each link would multiply the traffic for good, so all go to the newest that any has chosen.
	switch f := ws.feed; {
	case f == nil:
		ws.feed = ws.open(c.store, l)
	case f.link.serial < l.serial:
		f.endFollowers()
		ws.feed = ws.open(c.store, l)
	case f.link != l:
		c.moveTo(f.link)
	}
	return ws.feed
}

func (f *feed) endFollowers() {
	for _, followers := range f.followers {
		for _, each := range followers {
			each.end(f.err)
		}
	}
}

// open needs no claim on l, which lasts as long as any follower.
func (ws *watches) open(s *store, l *link) *feed {
	c := &conn{Session: &Session{s.transport, l}, store: s}
	ctx, cancel := context.WithCancel(context.Background())
	f := &feed{link: l, latest: map[string]*driver.Observation{}, followers: map[string][]*follower{}, census: s.census, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(f.ended)
		err := c.stream(ctx, "", func(data []byte) (*kuberecord.Object, error) { return ws.parse(f, data) },
			func(name string, seen driver.Observation) bool { return ws.spread(f, name, &seen) })
		ws.mu.Lock()
		defer ws.mu.Unlock()
		if ws.feed == f {
			if f.err, ws.feed = cmp.Or(f.err, err), nil; isDenied(err) {
				ws.deniedOn = l.serial
			}
			f.endFollowers()
		}
		// Connections remember their last feed, and shouldn't keep all this with it.
		f.latest = nil
	}()
	return f
}

// parse leaves a followed Lease to its lock, which may have had it as a reply.
func (ws *watches) parse(f *feed, data []byte) (*kuberecord.Object, error) {
	var lock *store
	ws.mu.Lock()
	if followers := f.followers[string(likelyName(data))]; len(followers) > 0 {
		lock = followers[0].store
	}
	ws.mu.Unlock()
	if lock == nil {
		return kuberecord.Lease.Parse(bytes.Clone(data))
	}
	return lock.parse(data)
}

// spread reports whether the feed is still worth having.
func (ws *watches) spread(f *feed, name string, seen *driver.Observation) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if f.latest[name] = seen; seen.Object == nil {
		delete(f.latest, name)
	}
	for _, each := range f.followers[name] {
		each.send(seen)
	}
	// Locks that are leaving together mustn't each open a watch on their way out.
	if f.ours = max(f.ours, f.census.conns.Load()); f.census.crowded(len(f.latest), f.ours) {
		f.err = errCrowded
	}
	return f.err == nil
}

// leave ends the feed with its last follower.
func (ws *watches) leave(f *feed, name string, me *follower) {
	ws.mu.Lock()
	if f.followers[name] = slices.DeleteFunc(f.followers[name], func(other *follower) bool { return other == me }); len(f.followers[name]) == 0 {
		delete(f.followers, name)
	}
	last := len(f.followers) == 0
	if last {
		f.cancel()
		if ws.feed == f {
			ws.feed = nil
		}
	}
	ws.mu.Unlock()
	if last {
		<-f.ended
	}
}
