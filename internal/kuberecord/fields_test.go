package kuberecord

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold/leasehold/election/driver"
)

func sampleWrite() *driver.Write {
	acquired := time.Date(2026, 3, 1, 10, 0, 0, 123456789, time.FixedZone("", 3600))
	return &driver.Write{
		Claim: driver.Claim{
			Holder: "billing-0_9f86d081884c7d65", Token: 1772355600123456,
			Duration: 15 * time.Second, Period: 2 * time.Second, Acquired: acquired,
		},
		Seq: 7, Time: acquired.Add(12 * time.Second),
	}
}

func TestStates(t *testing.T) {
	live := Mark{Holder: "a_1f", Transitions: 4, Token: 9, Seq: 3}
	released := live
	released.Released = true
	for name, c := range map[string]struct {
		fields Fields
		state  driver.State
		native bool
	}{
		"nothing":                              {Fields{}, driver.Absent, false},
		"our claim":                            {Fields{Spec{Holder: "a_1f", Seconds: 15, Transitions: 4}, live}, driver.Held, true},
		"client-go after us":                   {Fields{Spec{Holder: "b_2e", Seconds: 15, Transitions: 5}, released}, driver.Held, false},
		"a holder beside a garbled mark":       {Fields{Spec{Holder: "a_1f"}, Mark{Garbage: "x"}}, driver.Held, false},
		"a mark for a holder without an id":    {Fields{Spec{Holder: "a_../x"}, Mark{Holder: "a_../x"}}, driver.Held, false},
		"our release":                          {Fields{Spec{Seconds: 15, Transitions: 4}, released}, driver.Released, false},
		"client-go's release":                  {Fields{Spec: Spec{Seconds: 1}}, driver.Released, false},
		"client-go's release after our term":   {Fields{Spec{Seconds: 1, Transitions: 5}, live}, driver.Released, false},
		"client-go's release of our claim":     {Fields{Spec{Seconds: 1, Transitions: 4}, live}, driver.Blanked, false},
		"our claim, blanked":                   {Fields{Spec{Seconds: 15, Transitions: 4}, live}, driver.Blanked, false},
		"client-go's claim, blanked":           {Fields{Spec: Spec{Seconds: 15}}, driver.Blanked, false},
		"the same, beside our earlier release": {Fields{Spec{Seconds: 15, Transitions: 5}, released}, driver.Blanked, false},
		"the record removed":                   {Fields{Mark: live}, driver.Blanked, false},
		"the record removed after a release":   {Fields{Mark: Mark{Holder: "a_1f", Released: true}}, driver.Blanked, false},
		"a negative duration":                  {Fields{Spec: Spec{Seconds: -1}}, driver.Blanked, false},
		"a garbled record":                     {Fields{Spec{Garbage: "x"}, released}, driver.Garbled, false},
		"a release beside a garbled mark":      {Fields{Spec{Seconds: 1}, Mark{Garbage: "x"}}, driver.Garbled, false},
	} {
		record := c.fields.Record()
		assert.Equal(t, c.state, record.State, name)
		assert.Equal(t, c.native, record.Native, name)
		assert.Equal(t, c.native, record.Seq != 0, name)
		assert.Equal(t, c.fields.Mark.Token, record.Token, name)
	}
}

func TestStoredDuration(t *testing.T) {
	for _, c := range []struct {
		duration, period time.Duration
		seconds          int64
	}{
		{15 * time.Second, 2 * time.Second, 15},
		{15*time.Second + 1, 2 * time.Second, 16},
		{15 * time.Second, time.Second, 16},
		{300 * time.Millisecond, 50 * time.Millisecond, 2},
		{math.MaxInt64, time.Second, math.MaxInt32},
	} {
		w := sampleWrite()
		w.Duration, w.Period = c.duration, c.period
		held := new(Fields).Acquire(w)
		assert.Equal(t, c.seconds, held.Spec.Seconds)
		assert.Equal(t, c.seconds, held.Release(w).Spec.Seconds)
	}
}

func TestAbsurdDurationIsClamped(t *testing.T) {
	for seconds, want := range map[int64]time.Duration{math.MinInt64: 0, math.MaxInt64: math.MaxInt32 * time.Second} {
		fields := Fields{Spec: Spec{Holder: "a", Seconds: seconds}}
		assert.Equal(t, want, fields.Record().Duration)
	}
}

func TestTransitionsStayValidForALease(t *testing.T) {
	for before, want := range map[Fields]int64{
		{}:                            0,
		{Spec: Spec{Holder: "a"}}:     1,
		{Spec: Spec{Transitions: -5}}: 1,
		{Mark: Mark{Holder: "a", Transitions: 7}}: 8,
		{Spec: Spec{Transitions: math.MaxInt32}}:  0,
		{Spec: Spec{Transitions: math.MaxInt64}}:  0,
	} {
		held := before.Acquire(sampleWrite())
		assert.Equal(t, want, held.Spec.Transitions)
		assert.Equal(t, held, held.Renew(sampleWrite()))
	}
}

func term(w *driver.Write) driver.State {
	var f Fields
	f = f.Acquire(w)
	f = f.Renew(w)
	state := f.Record().State
	f = f.Release(w)
	return max(state, f.Record().State)
}

func TestFieldsAllocateNothing(t *testing.T) {
	w := sampleWrite()
	assert.Zero(t, testing.AllocsPerRun(10, func() { term(w) }))
}

func BenchmarkTerm(b *testing.B) {
	w := sampleWrite()
	for b.Loop() {
		term(w)
	}
}
