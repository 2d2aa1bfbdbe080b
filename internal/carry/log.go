package carry

import (
	"errors"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/logqueue"
	"github.com/leasehold/leasehold/internal/printable"
	"github.com/leasehold/leasehold/internal/timing"
)

// Logger is election.Logger.
type Logger interface {
	Debug(msg string, keysAndValues ...any)
	Info(msg string, keysAndValues ...any)
	Warn(msg string, keysAndValues ...any)
	Error(msg string, keysAndValues ...any)
}

// Level is a method of Logger.
type Level func(Logger, string, ...any)

// Log keeps a logger that blocks from holding up the election.
type Log struct {
	Logger Logger
	lines  logqueue.Queue
}

// Add queues a line.
func (l *Log) Add(level Level, msg string, details ...any) {
	l.lines.Add(l.Logger, func() { level(l.Logger, msg, details...) })
}

// Flush waits for the lines to be written, unless the logger is stuck.
func (l *Log) Flush() { l.lines.Flush() }

// FlushBriefly is Flush for a caller that has only moments to exit in.
func (l *Log) FlushBriefly(t timing.Timings) {
	logged := make(chan struct{})
	go func() {
		l.Flush()
		close(logged)
	}()
	select {
	case <-logged:
	case <-time.After(t.StopMargin() / 16):
	}
}

// TimingDetails are the timings in a Run's first line.
func TimingDetails(t timing.Timings) []any {
	details := []any{"lease_duration", t.LeaseDuration.String(), "renew_deadline", t.RenewDeadline.String(),
		"retry_period", t.RetryPeriod.String(), "window", t.Window().String()}
	if t.MaxLeaseDuration != 0 {
		details = append(details, "max_lease_duration", t.MaxLeaseDuration.String())
	}
	return details
}

// ErrorDetails spells out the permission in a denial.
func ErrorDetails(err error) []any {
	if err == nil {
		return nil
	}
	var details []any
	if denied, ok := errors.AsType[*driver.DeniedError](err); ok {
		details = append(details, "verb", denied.Verb, "resource", denied.Resource)
		if denied.Namespace != "" {
			details = append(details, "namespace", denied.Namespace)
		}
		if denied.Err != nil {
			err = denied.Err
		}
	}
	return append(details, "error", ErrorText(err))
}

// ErrorText is printable, and empty for nil.
func ErrorText(err error) string {
	if err == nil {
		return ""
	}
	return printable.Text(err.Error())
}

// Rounded is a duration for people.
func Rounded(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}
