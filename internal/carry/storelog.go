package carry

import (
	"errors"
	"fmt"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/machine/safety"
	"github.com/leasehold/leasehold/internal/printable"
	"github.com/leasehold/leasehold/internal/timing"
)

var tamperTexts = map[safety.Cause]string{
	safety.Deleted:     "was deleted",
	safety.Overwritten: "was blanked or garbled by somebody other than its holder",
	safety.Rewound:     "went back to an earlier state",
}

// TamperText says what became of a record.
func TamperText(cause safety.Cause) string { return tamperTexts[cause] }

// StoreLog tells of the troubles of one store, and spares the log their repetition.
type StoreLog struct {
	Log     *Log
	Name    string
	Timings timing.Timings

	faults faultLog
	// warning is what the last write came with.
	warning string
}

// About logs a line that names the store.
func (s *StoreLog) About(level Level, msg string, details ...any) {
	s.Log.Add(level, msg, append([]any{"lock", s.Name}, details...)...)
}

// Notice logs n if it is about a failure, a denial or tampering. now is the machine's time.
func (s *StoreLog) Notice(now time.Duration, n *machine.Notice) {
	switch n.Kind {
	case machine.ReleaseFailed:
		s.About(Logger.Warn, "could not release the lock; the next leader has to wait it out", ErrorDetails(n.Err)...)
	case machine.Fault:
		if !s.faults.failed(now, s.Timings.StartUpTime(), n) {
			return
		}
		if _, denied := errors.AsType[*driver.DeniedError](n.Err); denied {
			s.About(Logger.Error, "denied; this candidate can't lead until it is granted the permission", ErrorDetails(n.Err)...)
		} else {
			s.About(Logger.Warn, "a request failed; retrying", append([]any{"request", n.Op.String(), "failing_for", Rounded(n.Lasted)}, ErrorDetails(n.Err)...)...)
		}
	case machine.Recovered:
		if s.faults.recovered(n) {
			s.About(Logger.Info, "requests succeed again", "after", Rounded(n.Lasted))
		}
	case machine.Degraded:
		cost := "renewals can't overlap, so the term is lost if every request takes over " + Rounded(s.Timings.Window()/2)
		if n.Op == machine.Watch {
			cost = "polling instead, so a handover takes up to " + (2 * s.Timings.RetryPeriod).String() + ", and a new lock " + max(s.Timings.LeaseDuration, s.Timings.MaxLeaseDuration).String()
		}
		s.About(Logger.Warn, "an optional permission is missing", append([]any{"cost", cost}, ErrorDetails(n.Err)...)...)
	case machine.NominationFailed:
		s.About(Logger.Warn, "could not name this candidate as the successor", ErrorDetails(n.Err)...)
	case machine.Tampered:
		s.About(Logger.Warn, "the record "+tamperTexts[n.Cause])
	default:
	}
}

// Wrote logs what a write had to leave out, unless the last one did the same.
func (s *StoreLog) Wrote(warning error) {
	if text := ErrorText(warning); text != s.warning {
		if s.warning = text; warning != nil {
			s.About(Logger.Warn, "the store works only in part", ErrorDetails(warning)...)
		}
	}
}

// ExplainLoss gives the reason for a TermEnded that isn't Finished.
func (s *StoreLog) ExplainLoss(n *machine.Notice) string {
	switch n.Cause {
	case safety.Lapsed:
		text := fmt.Sprintf("no renewal of %s was confirmed within %s", s.Name, s.Timings.Stretched(n.Lease).Window())
		if n.Err != nil {
			text += ": " + ErrorText(n.Err)
		}
		return text
	case safety.Deposed:
		return fmt.Sprintf("%s was taken by %s", s.Name, printable.Text(n.Seen.Identity()))
	default:
		return s.Name + " " + tamperTexts[n.Cause]
	}
}

// Stretched logs a notice of that kind.
func (l *Log) Stretched(lock string, n *machine.Notice) {
	msg := "stretched the lease, as requests are slow or failing; a failover now takes longer"
	if n.Lease < n.FormerLease {
		msg = "shortened the lease"
	}
	l.Add(Logger.Info, msg, "lock", lock, "lease_duration", n.Lease.String(), "was", n.FormerLease.String())
}
