package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/supervise"
)

// candidate is the life of one leasehold run.
type candidate struct {
	elector *election.Elector
	config  election.Config
	// command is nil in a sidecar.
	command *supervise.Command
	timeout time.Duration
	restart bool

	stop    context.CancelFunc
	stopped func() bool
	gaveUp  *time.Timer

	mu sync.Mutex
	// signals is set while a term's work runs.
	signals chan supervise.Signal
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
	c.gaveUp = time.AfterFunc(c.patience(), c.giveUp)
	supervise.CatchSignals(c.signalled)

	var err error
	// With --restart, Run returns nil if the guardian ended a term that had a moment left.
	for err == nil && ctx.Err() == nil {
		err = c.elector.Run(ctx, c.lead)
	}
	switch {
	case errors.Is(err, election.ErrOverrun):
		return exit(exitLost)
	case err != nil && !errors.Is(err, errFinished):
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.result
}

func (c *candidate) patience() time.Duration {
	if c.timeout == 0 {
		return math.MaxInt64
	}
	return c.timeout
}

func (c *candidate) giveUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.signals == nil && c.result == nil && !c.stopped() {
		reason := c.elector.Status().Reason
		c.result = exit(exitGaveUp)
		c.stop()
		c.config.Logger.Error("gave up waiting for the lock", "after", c.timeout.String(), "reason", reason)
	}
}

func (c *candidate) signalled(signal supervise.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if signal.Stop {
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
	c.gaveUp.Stop()
	c.mu.Unlock()

	outcome, err := c.work(ctx, term, signals)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.signals = nil
	switch {
	case err != nil:
		c.config.Logger.Error("could not run the command", "error", err.Error())
		c.result = exit(exitRunFailed)
	case outcome.Lost && c.restart && !c.stopped():
		c.gaveUp.Reset(c.patience())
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

func (c *candidate) work(ctx context.Context, term *election.Term, signals <-chan supervise.Signal) (supervise.Outcome, error) {
	if c.command == nil {
		<-ctx.Done()
		return supervise.Outcome{Lost: !term.Valid()}, nil
	}
	return c.command.Run(term, supervise.Options{
		Env: environment("LEASEHOLD_TOKEN="+strconv.FormatUint(term.Token(), 10), "LEASEHOLD_IDENTITY="+c.config.Identity),
		// The other half is for the kill to take effect, and for clocks that differ in rate.
		Grace:   timingsOf(c.config).StopMargin() / 2,
		Signals: signals,
		Logger:  c.config.Logger,
	})
}

// environment is ours with settings, which replace those of a leasehold further out.
func environment(settings ...string) []string {
	env := os.Environ()
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") })
	}
	return append(env, settings...)
}
