package chaos

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/history"
)

const second = time.Second

// sound is a history in which a is cut off, b takes over, and a's last write comes too late.
func sound() evidence {
	return evidence{
		longestLease: lease,
		spans: history.History{
			{Worker: "a", Token: 1, Start: 1 * second, End: 5 * second},
			{Worker: "b", Token: 2, Start: 8 * second, End: 20 * second},
		},
		writes: []write{
			{worker: "a", began: 1 * second, token: 1, accepted: true},
			{worker: "b", began: 8 * second, token: 2, accepted: true},
			{worker: "a", began: 1 * second, token: 1},
		},
		heals: []heal{{at: 6 * second, steady: 6 * second}, {at: 12 * second, steady: 12 * second}},
	}
}

func TestCheckerFindsWhatIsPlanted(t *testing.T) {
	leadAt := func(e *evidence, start time.Duration) {
		e.spans = append(e.spans, history.Span{Worker: "c", Token: 3, Start: start, End: start + second})
	}
	for name, test := range map[string]struct {
		plant func(*evidence)
		want  error
	}{
		"nothing":              {func(*evidence) {}, nil},
		"two workers":          {func(e *evidence) { e.spans[0].End = 8*second + 1 }, history.ErrOverlap},
		"a token used twice":   {func(e *evidence) { e.spans[1].Token = 1 }, history.ErrTokenOrder},
		"a token that falls":   {func(e *evidence) { e.spans[0].Token = 3 }, history.ErrTokenOrder},
		"an accepted old term": {func(e *evidence) { e.writes[2].accepted = true }, errStaleWrite},
		"no leader ever again": {func(e *evidence) { e.heals[1] = heal{at: 30 * second, steady: 30 * second} }, errNoLeader},
		"a term that only runs out": {func(e *evidence) {
			e.heals[1] = heal{at: 19 * second, steady: 19 * second}
		}, errNoLeader},
		"a leader that waited out a stretched lease": {func(e *evidence) {
			e.heals[1], e.longestLease = heal{at: 30 * second, steady: 30 * second}, maxLease
			e.spans[1].End = 29 * second
			leadAt(e, 31*second+recoveryBound(lease))
		}, nil},
		"a late leader": {func(e *evidence) {
			e.heals[1] = heal{at: 30 * second, steady: 30 * second}
			leadAt(e, 31*second+recoveryBound(lease))
		}, errNoLeader},
		"a leader as late as the servers": {func(e *evidence) {
			e.heals[1] = heal{at: 30 * second, steady: 32 * second}
			leadAt(e, 31*second+recoveryBound(lease))
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			e := sound()
			test.plant(&e)
			found := e.violations()
			if test.want == nil {
				assert.Empty(t, found)
				return
			}
			require.Len(t, found, 1)
			assert.ErrorIs(t, found[0], test.want)
		})
	}
}

func TestOnlyRisingTokensFenceOffALateWrite(t *testing.T) {
	for successorToken, want := range map[uint64]error{8: nil, 7: errStaleWrite} {
		var r resource
		var a, b seat
		heal := r.cut(&a)
		r.send(&a, write{worker: "a", began: 1 * second, token: 7})
		r.send(&b, write{worker: "b", began: 5 * second, token: successorToken})
		heal()
		require.Len(t, r.writes(), 2)
		assert.ErrorIs(t, errors.Join(evidence{writes: r.writes()}.violations()...), want)
	}
}

func TestARunPassesOnlyIfTheControlFails(t *testing.T) {
	caught := outcome{control: true, violations: []error{history.ErrOverlap, errStaleWrite}}
	assert.NoError(t, (&Report{elections: []outcome{{}, caught}}).Err())
	assert.ErrorContains(t, (&Report{elections: []outcome{{}, {control: true}}}).Err(), "the checker missed")
	assert.ErrorIs(t, (&Report{elections: []outcome{{violations: []error{errExit}}, caught}}).Err(), errExit)
}
