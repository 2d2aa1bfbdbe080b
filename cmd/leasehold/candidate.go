package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/supervise"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/kubeservice"
)

// candidate is the life of one leasehold run.
type candidate struct {
	elector *election.Elector
	config  election.Config
	// command is nil in a sidecar.
	command *supervise.Command
	// sidecar is set if an application can ask whether we lead.
	sidecar *sidecar
	// service is nil without --service.
	service *kubeservice.Service
	timeout time.Duration
	restart bool

	stop    context.CancelFunc
	stopped func() bool

	mu sync.Mutex
	// signals is set while a term's work runs.
	signals chan supervise.Signal
	// endWait stops the clock of --timeout.
	endWait context.CancelFunc
	// result is what the program ends with, once that is decided.
	result error
}

// errFinished is the result of the last term's work. The elector would take nil from
// a quick command for a mistake, and any other error for a failure.
var errFinished = fmt.Errorf("the command has ended: %w", context.Canceled)

func (c *candidate) campaign() error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c.stop, c.stopped = stop, func() bool { return ctx.Err() != nil }
	c.beginWait()
	supervise.CatchSignals(c.signalled)

	lead := c.lead
	if c.service != nil {
		lead = c.service.Around(lead)
	}
	var err error
	// With --restart, Run returns nil if the guardian ended a term that had a moment left.
	for err == nil && ctx.Err() == nil {
		err = c.elector.Run(ctx, lead)
		if errors.Is(err, election.ErrOverrun) && c.restart && c.outlastOverrun() {
			err = nil
		}
	}
	if errors.Is(err, election.ErrOverrun) {
		return exit(exitLost)
	}
	if c.service != nil {
		c.service.Wait()
	}
	if err != nil && !errors.Is(err, errFinished) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.result
}

// killTime is how long processes may take to die of SIGKILL on a busy machine.
const killTime = time.Second

// outlastOverrun reports whether the work returned after all. With a short lease the
// elector allows less time for that than a kill can take.
func (c *candidate) outlastOverrun() bool {
	// Our exit may be what ends the container, and with it a command that we can't kill.
	if c.command != nil && c.command.Check() != nil {
		return false
	}
	time.Sleep(killTime)
	return c.elector.Status().State != election.Overrun
}

// beginWait starts the clock of --timeout.
func (c *candidate) beginWait() {
	waiting, end := context.WithCancel(context.Background())
	c.endWait = end
	if c.timeout != 0 {
		go c.giveUpInTime(waiting)
	}
}

func (c *candidate) giveUpInTime(waiting context.Context) {
	select {
	case <-time.After(c.timeout):
	case <-waiting.Done():
		return
	}
	// Each run begins its wait for a dead holder anew, so runs that all gave up sooner
	// would never get the lock.
	overtime, cancel := context.WithTimeout(waiting, max(c.config.LeaseDuration, c.config.MaxLeaseDuration))
	defer cancel()
	for status := range c.elector.Observe(overtime) {
		if !status.WaitingOut && !status.IsLeader() {
			break
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if waiting.Err() == nil && c.result == nil && !c.stopped() {
		reason := c.elector.Status().Reason
		c.result = exit(exitGaveUp)
		c.stop()
		c.config.Logger.Error("gave up waiting for the lock", "after", c.timeout.String(), "reason", reason)
	}
}

func (c *candidate) signalled(signal supervise.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case signal.Stop && c.sidecar != nil:
		c.endWait()
		c.sidecar.leave(c.config.Logger, c.stop)
	case signal.Stop:
		c.stop()
	}
	select {
	case c.signals <- signal:
	default:
	}
}

// lead is the work of one term.
func (c *candidate) lead(ctx context.Context, term *election.Term) error {
	signals := make(chan supervise.Signal, 64)
	c.mu.Lock()
	// Under the mutex, a signal either keeps the command from starting or reaches it.
	if c.stopped() || c.result != nil {
		c.mu.Unlock()
		return errFinished
	}
	c.signals = signals
	c.endWait()
	c.mu.Unlock()

	ignoreHandover := context.AfterFunc(ctx, func() {
		if steppedDown(ctx) {
			signals <- supervise.Signal{Signal: syscall.SIGTERM, Stop: true}
		}
	})
	outcome, err := c.work(ctx, term, signals)
	ignoreHandover()
	// The command was stopped for it, so its status says nothing.
	outcome.Lost = outcome.Lost || steppedDown(ctx) && !c.stopped()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.signals = nil
	switch {
	case err != nil:
		c.config.Logger.Error("could not run the command", "error", err.Error())
		c.result = exit(exitRunFailed)
	case outcome.Lost && c.restart && !c.stopped():
		c.beginWait()
		return nil
	case outcome.Lost:
		c.result = exit(exitLost)
		c.stop()
	default:
		c.result = exit(outcome.Status)
	}
	// Even if the term is lost at this very moment, the command must not run again.
	context.AfterFunc(term.Context(), c.stop)
	return errFinished
}

func steppedDown(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), election.ErrSteppedDown)
}

func (c *candidate) work(ctx context.Context, term *election.Term, signals <-chan supervise.Signal) (supervise.Outcome, error) {
	if c.command == nil {
		if c.sidecar != nil {
			c.sidecar.termBegan()
			defer c.sidecar.termEnded()
		}
		if <-ctx.Done(); c.sidecar != nil && steppedDown(ctx) {
			c.sidecar.stepDown(term)
		}
		return supervise.Outcome{Lost: !term.Valid()}, nil
	}
	env := append(os.Environ(), "LEASEHOLD_TOKEN="+strconv.FormatUint(term.Token(), 10), "LEASEHOLD_IDENTITY="+c.config.Identity)
	return c.command.Run(term, supervise.Options{
		// Environ keeps the last of each name, so ours replace those of a leasehold further out.
		Env: (&exec.Cmd{Env: env}).Environ(),
		// The other half is for the kill to take effect, and for clocks that differ in rate.
		// It doesn't stretch: we may be paused before the guardian hears that the lease has shrunk.
		Grace:   timingsOf(c.config).StopMargin() / 2,
		Signals: signals,
		Logger:  c.config.Logger,
	})
}
