package engine

import (
	"errors"
	"math"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/sim/internal/clientgo"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// client is the sender of a call.
type client interface {
	// serve does what the store does with the call, and fills in its answer.
	serve(*call)
	// receive takes the answer. It must not keep the call.
	receive(*call)
	// awaits reports whether the answer is still wanted.
	awaits(*call) bool
}

// route is the way that a call takes, and its number there.
type route struct {
	client   client
	from     *process
	to       *server
	member   int
	conn, id uint64
	asked    time.Duration
}

// call is a request on its way to a store, and then the answer on its way back.
// Once sent it arrives even if its sender has given it up or died.
type call struct {
	route
	writes bool
	claim  *judge.Claim

	op          machine.Op
	basis       *driver.Observation
	write       driver.Write
	nomination  *driver.Request
	peerRequest *peerRequest
	// stream is the watch that the call opens, or whose event it carries.
	stream *stream
	// number is that of the event, or in a call to etcd that of a native lease.
	number uint64

	// hadTurn is set once the call has joined the queues, and admittedOn is the
	// state that a webhook was last asked about.
	hadTurn    bool
	admittedOn *driver.Observation

	answered, replyLost bool
	back                time.Duration
	seen                *driver.Observation
	past                driver.Past
	epoch               judge.Epoch
	err                 error
}

// peerRequest is client-go's part of a call.
type peerRequest struct {
	clientgo.Request
	answer clientgo.Object
}

var (
	errServer   = errors.New("the server failed")
	errGateway  = errors.New("gateway timeout")
	errConnLost = errors.New("connection lost")
)

func (w *world) newCall() *call {
	n := len(w.spareCalls) - 1
	if n < 0 {
		return new(call)
	}
	c := w.spareCalls[n]
	w.spareCalls = w.spareCalls[:n]
	return c
}

func (w *world) recycle(c *call) {
	// The rest is set by every sender that uses it, and costly to clear.
	c.writes, c.answered, c.replyLost, c.hadTurn = false, false, false, false
	c.stream, c.seen, c.err, c.admittedOn, c.peerRequest = nil, nil, nil, nil, nil
	w.spareCalls = append(w.spareCalls, c)
}

func (w *world) send(c *call) {
	if c.peerRequest != nil {
		w.cost.work += peerWork
	}
	if c.from.connDead(c.conn) {
		c.answered, c.err = true, errConnLost
		w.queue.push(c.from.deadUntil, c)
		return
	}
	out, back := w.delays(c)
	c.back = back
	for _, cond := range w.conditions {
		if cond.Do == spec.Slow || !cond.hits(c.from.pod, c.to) || !w.chance(cond.Share) {
			continue
		}
		switch cond.Do {
		case spec.Fail:
			c.err = errServer
		case spec.Throttle:
			c.err = &driver.ThrottledError{RetryAfter: cond.By}
		case spec.LoseRequests:
			w.recycle(c)
			return
		case spec.LoseReplies:
			c.replyLost = true
		case spec.LateWrites:
			if c.writes && c.err == nil {
				late := w.newCall()
				*late = *c
				late.replyLost, c.err = true, errGateway
				w.queue.push(w.now+out+cond.By, late)
			}
		}
	}
	w.queue.push(w.now+out, c)
}

func (w *world) chance(share float64) bool { return share == 0 || w.random.Float64() < share }

// delays draws the two legs of a round trip.
func (w *world) delays(c *call) (out, back time.Duration) {
	both := w.healthy.draw(w)
	for _, cond := range w.conditions {
		if cond.Do != spec.Slow || !cond.hits(c.from.pod, c.to) || !w.chance(cond.Share) {
			continue
		}
		switch extra := cond.latency.draw(w); cond.Side {
		case spec.BothWays:
			both += extra
		case spec.Requests:
			out += extra
		case spec.Replies:
			back += extra
		}
	}
	return out + both/2, back + both - both/2
}

func (c *call) run() {
	w, p := c.to.world, c.from
	// TCP keeps trying, so a partition holds messages up instead of losing them.
	if healed := w.inForceUntil(spec.Partition, p.pod, c.to); healed == never {
		w.recycle(c)
		return
	} else if healed > w.now {
		w.queue.push(healed, c)
		return
	}
	switch {
	case !c.answered:
		c.arrive()
	case p.dead:
		w.recycle(c)
	case p.connDead(c.conn):
		c.seen, c.err = nil, errConnLost
		w.queue.push(p.deadUntil, c)
	case p.pausedUntil > w.now:
		w.queue.push(p.pausedUntil, c)
	default:
		c.client.receive(c)
		w.recycle(c)
	}
}

func (c *call) arrive() {
	w := c.to.world
	if len(w.conditions) > 0 && (c.queued() || c.inAdmission()) {
		return
	}
	if c.err == nil {
		c.client.serve(c)
	}
	// A watch that has opened answers with its events alone.
	if c.replyLost || c.stream != nil && c.err == nil {
		w.recycle(c)
		return
	}
	c.answered, c.epoch = true, c.to.history.Epoch()
	w.queue.push(w.now+c.back, c)
}

func (c *call) verb() spec.Verbs {
	switch {
	case c.peerRequest != nil:
		return [...]spec.Verbs{clientgo.Get: spec.Get, clientgo.Create: spec.Create, clientgo.Update: spec.Update}[c.peerRequest.Verb]
	case c.op == machine.Get:
		return spec.Get
	case c.op == machine.Watch, c.op == machine.LookBack:
		return spec.Watch
	case c.to.etcd != nil, c.op == machine.Nominate:
		return spec.Update
	case c.write.Overlap:
		return spec.Patch
	case c.op == machine.Acquire && c.basis.State == driver.Absent && c.basis.Origin == "":
		return spec.Create
	}
	return spec.Update
}

// denied sets the call's error if its sender lacks the verb.
func (c *call) denied(verb spec.Verbs) bool {
	for _, cond := range c.to.conditions {
		if cond.Do == spec.Deny && cond.Verbs&verb != 0 && cond.hits(c.from.pod, c.to) {
			c.err = &driver.DeniedError{Verb: verb.Names()[0], Resource: c.to.history.Name, Optional: verb&optionalVerbs != 0}
			return true
		}
	}
	return false
}

const optionalVerbs = spec.Patch | spec.Watch | spec.Guard

// distribution is a log-normal one.
type distribution struct {
	median time.Duration
	sigma  float64
}

func newDistribution(l spec.Latency) distribution {
	// The 99th percentile of the standard normal distribution.
	const z99 = 2.3263478740408408
	if l.P99 == l.P50 {
		return distribution{median: l.P50}
	}
	return distribution{l.P50, math.Log(float64(l.P99)/float64(l.P50)) / z99}
}

func (d distribution) draw(w *world) time.Duration {
	if d.sigma == 0 {
		return d.median
	}
	// Whole microseconds hide the last bit of Exp, which differs between processors.
	drawn := min(float64(d.median)*math.Exp(d.sigma*w.random.NormFloat64()), float64(spec.MaxDuration))
	return time.Duration(drawn/1e3) * time.Microsecond
}
