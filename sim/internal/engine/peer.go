package engine

import (
	"cmp"
	"errors"
	"iter"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/sim/internal/clientgo"
	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

// peer hosts the model of client-go, as a coroutine. As is the custom there, the
// process exits when the elector loses the lock.
type peer struct {
	*process
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool

	claim *judge.Claim
	// running is set while there is work, paused or not.
	running bool
	// shut is set while the WriteGate holds back the work's effects.
	shut bool
	// cancelled is set once the elector's context has ended.
	cancelled, returned bool

	// awaited is the call that the model waits for, and reply its answer.
	awaited uint64
	calls   uint64
	reply   *call
}

// abandoned unwinds the coroutine of a process that has ended.
type abandoned struct{}

func newPeer(p *process) *peer {
	h, release := &peer{process: p, claim: p.candidate.Open(p.now)}, p.pod.release
	p.lastConn = 1
	h.resume, h.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if reason := recover(); reason != nil && reason != (abandoned{}) {
				panic(reason)
			}
		}()
		h.yield = yield
		clientgo.Run(clientgo.Config{
			Version: release.ClientGo, Identity: p.candidate.Identity, Timings: release.Timings,
			Members: len(release.Locks), ConfigMap: release.Locks[0].Kind == spec.ConfigMap,
			ReleaseOnCancel: p.pod.group.ReleaseOnCancel, Recovery: release.Gate,
		}, h)
	})
	return h
}

func (h *peer) wake() {
	if _, more := h.resume(); more {
		return
	}
	h.returned = true
	switch {
	case !h.cancelled:
		h.stopWork("it gave up renewing", true)
		h.exit("exited, because it lost the lock", spec.RestartDelay)
	case !h.running || h.managed():
		h.exit("shut down", spec.RestartDelay)
	}
}

// managed reports whether controller-runtime's manager runs the elector.
func (h *peer) managed() bool { return h.pod.release.ControllerRuntime != 0 }

// gracefulShutdownTimeout is how long a manager waits for the work by default.
const gracefulShutdownTimeout = 30 * time.Second

// shutdown cancels the elector and the work together. A manager first waits for the work.
func (h *peer) shutdown() {
	if !h.running {
		h.cancel()
		return
	}
	drain := h.drainTime()
	h.after(drain, func() {
		h.running = false
		if h.stopWork("its work returned", false); h.returned {
			h.exit("shut down", spec.RestartDelay)
		}
	})
	if h.managed() {
		h.after(min(drain, gracefulShutdownTimeout), h.cancel)
	} else {
		h.cancel()
	}
}

func (h *peer) cancel() {
	h.cancelled = true
	h.wake()
}

// paused stops the work, which has no way to tell afterwards that time has passed.
func (h *peer) paused() {
	h.stopWork("it was paused", false)
	h.after(0, h.carryOn)
}

func (h *peer) carryOn() {
	if h.running && !h.shut && h.term == nil {
		h.beginWork(never, h.claim, 0)
	}
}

func (h *peer) clockChanged() {}
func (h *peer) abandon()      { h.stop() }

func (h *peer) Now() time.Duration { return h.reading() }
func (h *peer) Wall() time.Time    { return h.pod.clock.wall(h.reading()) }
func (h *peer) ShuttingDown() bool { return h.cancelled }

func (h *peer) Jitter(least, most time.Duration) time.Duration { return least + h.upTo(most-least) }

func (h *peer) Lead() {
	h.running = !h.cancelled
	h.carryOn()
}

func (h *peer) SetGate(open bool) {
	if h.shut = !open; h.shut {
		h.stopWork("its gate shut", !h.cancelled)
	}
	h.carryOn()
}

func (h *peer) Sleep(until time.Duration) { h.wait(clientgo.Limit{Deadline: until, Shutdown: true}) }

// wait returns at the limit, or with a reply.
func (h *peer) wait(limit clientgo.Limit) *call {
	for h.reply = nil; h.reply == nil && !limit.Reached(h); {
		if h.setAlarm(limit.Deadline); !h.yield(struct{}{}) {
			panic(abandoned{})
		}
	}
	h.awaited = 0
	return h.reply
}

var errTimeout = errors.New("timed out")

// Call includes the REST client, which sends again after a Retry-After.
func (h *peer) Call(request clientgo.Request, limit clientgo.Limit) (clientgo.Object, error) {
	const mostResends = 10
	if timeout := cmp.Or(h.pod.group.RequestTimeout, h.pod.release.DefaultTimeout()); timeout > 0 {
		limit.Deadline = min(limit.Deadline, h.reading()+timeout)
	}
	for resends := 0; !limit.Reached(h); resends++ {
		h.sendRequest(request)
		reply := h.wait(limit)
		if reply == nil {
			break
		}
		if reply.err == nil {
			return reply.peerRequest.answer, nil
		}
		throttled, ok := errors.AsType[*driver.ThrottledError](reply.err)
		if !ok || throttled.RetryAfter == 0 || resends == mostResends {
			return clientgo.Object{}, reply.err
		}
		h.wait(clientgo.Limit{Deadline: min(limit.Deadline, h.reading()+throttled.RetryAfter), Shutdown: limit.Shutdown})
	}
	return clientgo.Object{}, errTimeout
}

func (h *peer) sendRequest(request clientgo.Request) {
	h.calls++
	h.awaited = h.calls
	c := h.newCall()
	c.route = route{client: h, from: h.process, to: h.members[request.Member], conn: 1, id: h.calls, member: request.Member}
	c.writes, c.peerRequest = request.Verb != clientgo.Get, &peerRequest{Request: request}
	if h.Trace != nil {
		h.trace(h.pod.name, "sends %s#%d to %s", request.Verb, c.id, c.to.history.Name)
	}
	h.candidate.Job.Requests++
	h.send(c)
}

func (h *peer) serve(c *call) {
	r, s := c.peerRequest, c.to
	if c.denied(c.verb()) {
		return
	}
	was := s.Get().State
	switch r.answer, c.err = s.kube.Serve(&r.Request); {
	case c.err != nil || !c.writes:
	case r.Object.Holder == "":
		s.history.Freed(h.now, h.claim)
	default:
		s.history.Held(h.now, h.claim, was, r.Unchecked)
	}
}

func (h *peer) awaits(c *call) bool { return c.id == h.awaited }

func (h *peer) receive(c *call) {
	if !h.awaits(c) {
		return
	}
	if h.Trace != nil {
		h.traceAnswer(c)
	}
	h.reply = c
	h.wake()
}
