package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
	"github.com/leasehold/leasehold/sim/internal/store"
)

// server is one store with its watches.
type server struct {
	*world
	store.Store
	lock    spec.Lock
	history *judge.Lock
	// number is that of a seat, and zero for the lock itself, which has the seats that were used.
	number int
	seats  []*server
	// empty restores the state before the first write.
	empty func()
	// One of these is the Store.
	kube *store.Kube
	etcd *store.Etcd

	streams []*stream
	// leaseEnds is when the native lease of the alive key runs out.
	leaseEnds time.Duration
	// sessions is set if the concurrency package uses the lock. waiting has those that
	// have yet to be elected, by their lease, and grants counts such leases.
	sessions bool
	waiting  map[uint64]*session
	grants   uint64
}

// stream is an open watch.
type stream struct {
	// opener is a copy of the call that opened it.
	opener call
	// A closed stream has been given up by its client, and a silent one by the network.
	closed, silent bool
	// Events keep their order: the last was due at lastDue, and is number sent.
	lastDue        time.Duration
	sent, received uint64
}

func (w *world) addServer(lock spec.Lock, name string) *server {
	s := &server{world: w, lock: lock, history: &judge.Lock{Name: name}}
	switch lock.Kind {
	case spec.Etcd:
		s.etcd = store.NewEtcd(s.changed)
		s.Store = s.etcd
	case spec.Lease:
		s.kube = store.NewKube(kuberecord.Lease, s.changed)
		s.Store = s.kube
	default:
		s.kube = store.NewKube(kuberecord.ConfigMap, s.changed)
		s.Store = s.kube
	}
	s.history.Changed(0, s.Get())
	s.empty, w.servers = s.Backup(), append(w.servers, s)
	return s
}

func (s *server) seat(number int) *server {
	for len(s.seats) <= number {
		s.seats = append(s.seats, nil)
	}
	if s.seats[number] == nil {
		seat := s.addServer(s.lock, s.history.Name+"."+spec.Part(number).String())
		seat.number, s.seats[number], s.history.Seats = number, seat, append(s.history.Seats, seat.history)
	}
	return s.seats[number]
}

func (w *world) server(lock spec.Lock) *server {
	return w.servers[slices.IndexFunc(w.servers, func(s *server) bool { return s.lock == lock })]
}

func (s *server) changed(seen *driver.Observation) {
	s.history.Changed(s.now, seen)
	if s.Trace != nil {
		s.trace(s.history.Name, "is now %s", describeSeen(seen))
	}
	open := s.streams[:0]
	for _, stream := range s.streams {
		if !stream.closed && !stream.opener.from.dead {
			open = append(open, stream)
			s.push(stream, seen, nil)
		}
	}
	if s.streams = open; s.sessions {
		s.elect()
	}
}

func (s *server) watch(stream *stream) {
	s.streams = append(s.streams, stream)
	if seen := s.Get(); seen.State != driver.Absent || s.etcd != nil {
		s.push(stream, seen, nil)
	}
}

// push sends an event down the stream, or the error that ends it.
func (s *server) push(stream *stream, seen *driver.Observation, err error) {
	if stream.silent {
		return
	}
	c := s.newCall()
	c.route, c.stream = stream.opener.route, stream
	c.seen, c.epoch, c.err, c.answered = seen, s.history.Epoch(), err, true
	_, back := s.delays(c)
	stream.sent++
	c.number, stream.lastDue = stream.sent, max(stream.lastDue, s.now+back)
	s.queue.push(stream.lastDue, c)
}

var errStreamBroken = errors.New("the watch was cut")

func (s *server) breakStreams(hit func(*process) bool) {
	s.streams = slices.DeleteFunc(s.streams, func(stream *stream) bool {
		if !hit(stream.opener.from) {
			return false
		}
		s.push(stream, nil, errStreamBroken)
		return true
	})
}
