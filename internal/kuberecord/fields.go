// Package kuberecord is the format of a lock in a Kubernetes object. It does no
// I/O. [Fields] holds the meaning and allocates nothing; [Kind] turns it into
// bytes and back.
package kuberecord

import (
	"math"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// Fields is all of an object that belongs to the election. The zero value is an
// object without a record.
type Fields struct {
	Spec Spec
	Mark Mark
}

// Spec is the record that client-go reads and writes too. It is zero if missing.
type Spec struct {
	Holder               string
	Seconds, Transitions int64
	Acquired, Renewed    time.Time
	// Garbage is the record's text if that isn't in client-go's form. The other
	// fields then have what could be read of it.
	Garbage string
}

// Mark is leasehold's annotation. It is zero if missing. Other libraries leave
// it in place, so it may describe an earlier term than Spec does.
type Mark struct {
	// Holder and Transitions are those of the Spec that it was written with.
	Holder      string
	Transitions int64
	Token, Seq  uint64
	MaxDuration time.Duration
	Released    bool
	Card        driver.Card
	// Data has an annotation of its own, which counts only while the mark refers to it.
	Data string
	// Garbage is set if the annotation can't be parsed. Only Token and
	// MaxDuration may be set beside it.
	Garbage string
}

// Record says what the fields mean.
func (f *Fields) Record() driver.Record {
	record := driver.Record{
		State:       f.state(),
		Holder:      f.Spec.Holder,
		Token:       f.Mark.Token,
		Duration:    time.Duration(min(max(f.Spec.Seconds, 0), math.MaxInt32)) * time.Second,
		MaxDuration: f.Mark.MaxDuration,
		Transitions: f.Spec.Transitions,
		Acquired:    f.Spec.Acquired,
		Renewed:     f.Spec.Renewed,
		Data:        f.Mark.Data,
		Rest:        f.Spec.Garbage + f.Mark.Garbage,
	}
	if f.Spec.Holder == f.Mark.Holder && claimID(f.Spec.Holder) != "" {
		record.Native, record.Seq, record.Card = true, f.Mark.Seq, f.Mark.Card
	}
	return record
}

// Deleted is what a deletion of the fields reports.
func (f *Fields) Deleted() driver.Record {
	return driver.Record{State: driver.Absent, Token: f.Mark.Token, MaxDuration: f.Mark.MaxDuration}
}

func (f *Fields) state() driver.State {
	spec, mark := &f.Spec, &f.Mark
	marked := mark.Holder != ""
	switch {
	case spec.Holder != "":
		return driver.Held
	case spec.Garbage != "" || mark.Garbage != "":
		return driver.Garbled
	case !marked && *spec == Spec{}:
		return driver.Absent
	// After a transition the mark says nothing about the latest holder.
	case mark.Released && spec.Transitions == mark.Transitions && spec.Seconds > 0:
		return driver.Released
	// client-go's release. Without a transition since our mark, it is a deposed
	// leader's, and has blanked a claim that may be live.
	case (!marked || spec.Transitions > mark.Transitions) && spec.Seconds >= 0 && spec.Seconds <= 1:
		return driver.Released
	default:
		return driver.Blanked
	}
}

// Acquire returns the fields that w leaves when it takes the lock from f.
func (f *Fields) Acquire(w *driver.Write) Fields {
	last := max(f.Spec.Transitions, f.Mark.Transitions, 0)
	if last >= math.MaxInt32 || f.state() == driver.Absent {
		return held(w, 0)
	}
	return held(w, last+1)
}

// Renew returns the fields that w leaves. Its claim must hold f.
func (f *Fields) Renew(w *driver.Write) Fields { return held(w, f.Spec.Transitions) }

// Release returns the fields that w leaves. Its claim must hold f.
func (f *Fields) Release(w *driver.Write) Fields {
	next := f.Renew(w)
	next.Spec.Holder, next.Mark.Released = "", true
	return next
}

func held(w *driver.Write, transitions int64) Fields {
	seconds := int64((w.Duration-1)/time.Second) + 1
	if w.Frequent() && !w.Inherited {
		// client-go compares a Lease's times in whole seconds, so its wait can
		// begin up to a second before the last write.
		seconds++
	}
	return Fields{
		Spec: Spec{
			Holder: w.Holder, Seconds: min(seconds, math.MaxInt32), Transitions: transitions,
			Acquired: asStored(w.Acquired), Renewed: asStored(w.Time),
		},
		Mark: Mark{Holder: w.Holder, Transitions: transitions, Token: w.Token, Seq: w.Seq, MaxDuration: w.MaxDuration, Card: w.Card, Data: w.Data},
	}
}

func asStored(t time.Time) time.Time { return time.UnixMicro(t.UnixMicro()).UTC() }

// claimID returns the id in a holder of the form of driver.Claim.Holder, or "".
func claimID(holder string) string {
	underscore := strings.LastIndexByte(holder, '_')
	if underscore < 0 {
		return ""
	}
	id := holder[underscore+1:]
	for _, c := range []byte(id) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return ""
		}
	}
	return id
}
