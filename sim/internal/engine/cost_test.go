package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim/internal/judge"
	"github.com/leasehold/leasehold/sim/internal/spec"
)

func TestReadsThatWereGivenUpAreNotHeldThroughAPartition(t *testing.T) {
	s, err := spec.Read("partition", strings.NewReader(`
duration: 62m
pods: [{replicas: 200, release: "leasehold:leases"}]
events: [{at: 1m, do: partition, for: 1h}]`))
	require.NoError(t, err)
	report, err := Run(t.Context(), s, Options{})
	require.NoError(t, err)
	require.Greater(t, report.Jobs[0].Requests, mostInFlight)
	assert.Len(t, report.Terms, 2)
	assert.Empty(t, report.Violations)
}

func TestWorkIsForetoldFromTheLatestPace(t *testing.T) {
	w := &world{scenario: &spec.Scenario{Duration: 10 * time.Hour}, report: &judge.Report{}}
	spendStretch := func(in time.Duration) error {
		w.now += in
		w.cost.work += stretch
		return w.charge()
	}
	for range 8 {
		require.NoError(t, spendStretch(time.Hour))
	}
	assert.ErrorContains(t, spendStretch(time.Minute), "at 8h1m0s it is on course for")
}

func TestRemovalKeepsTheQueuesOrder(t *testing.T) {
	var q queue
	for i := range uint64(100) {
		q.push(time.Duration(i*37%10), &call{number: i})
	}
	q.remove(func(t task) bool { return t.(*call).number%3 == 0 })
	require.Len(t, q.entries, 66)
	for last := q.pop(); len(q.entries) > 0; {
		next := q.pop()
		require.True(t, last.before(&next))
		last = next
	}
}
