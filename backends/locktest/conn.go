package locktest

import (
	"context"
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

func connectionsAreIndependent(f *fixture) {
	f.Store.Dial(true).Close()

	a := f.claimant("a")
	func() {
		a.conn = f.Store.Dial(false)
		defer a.conn.Close()
		a.takeOver()
		a.renew()
	}()
	a.conn = f.dial(true)
	a.renew()
	a.holds(f.get())
	a.release()
}

func endedContext(f *fixture) {
	a := f.leader("a")
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	result := f.call(func() (driver.Observation, error) { return a.conn.Get(ctx) })
	if result.err == nil {
		a.holds(result.seen)
	} else {
		f.unknown(result.err, "Get")
	}
	a.renew()
}

func stalledCalls(f *fixture) {
	f.needs(Stall, f.Stall != nil)
	a := f.leader("a")
	f.hooked(Stall, f.Stall())
	for _, conn := range []driver.Conn{a.conn, f.dial(true)} {
		for name, do := range map[string]verb{
			"Acquire": driver.Conn.Acquire, "Renew": driver.Conn.Renew, "Release": driver.Conn.Release,
			"Get": func(conn driver.Conn, ctx context.Context, _ driver.Observation, _ driver.Write) (driver.Observation, error) {
				return conn.Get(ctx)
			},
		} {
			ctx, cancel := context.WithTimeout(f.ctx, 20*time.Millisecond)
			w := a.next(false)
			result := f.call(func() (driver.Observation, error) { return do(conn, ctx, a.seen, w) })
			cancel()
			f.unknown(result.err, name)
		}
	}
}

// unknown requires an error that promises nothing about the outcome.
func (f *fixture) unknown(err error, name string) {
	f.t.Helper()
	f.Error(err, "%s without an answer", name)
	f.NotErrorIs(err, errStuck, name)
	_, denied := errors.AsType[*driver.DeniedError](err)
	_, throttled := errors.AsType[*driver.ThrottledError](err)
	f.False(denied || throttled || errors.Is(err, driver.ErrConflict), "%s without an answer claims to know the outcome: %v", name, err)
}
