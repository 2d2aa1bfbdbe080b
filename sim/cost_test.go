package sim_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim"
)

func read(t *testing.T, format string, args ...any) *sim.Scenario {
	s, err := sim.Read("costly", strings.NewReader(fmt.Sprintf(format, args...)))
	require.NoError(t, err)
	return s
}

// Each step goes through the requests that are awaited, so a pile of them that
// grows with the partition makes the cost grow faster than the time simulated.
func TestALongerPartitionLeavesNoMoreRequestsAwaited(t *testing.T) {
	t.Parallel()
	answeredAtOnce := func(minutes int) int {
		var trace strings.Builder
		_, err := read(t, `
duration: %[1]dm2s
latency: 1ms
pods: [{release: "leasehold:leases@%[1]dm"}]
events: [{at: 1s, do: partition, for: %[1]dm}]`, minutes).Trace(t.Context(), &trace)
		require.NoError(t, err)
		atHealing := regexp.MustCompile(fmt.Sprintf(`(?m)^ *%d\.\d+ +app-0 +gets #(\d+)`, 60*minutes+1))
		requests := map[string]bool{}
		for _, answer := range atHealing.FindAllStringSubmatch(trace.String(), -1) {
			requests[answer[1]] = true
		}
		return len(requests)
	}
	short := answeredAtOnce(5)
	require.Positive(t, short)
	assert.Less(t, answeredAtOnce(20), 2*short)
}

func TestACostlyScenarioIsRefusedEarly(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds to run into the limits")
	}
	t.Parallel()
	for _, c := range []struct {
		duration, replicas, event string
		// refusal has the simulated time, which shows that little work was spent.
		refusal string
	}{
		{"24h", "100", "{do: late-writes, by: 23h}", `^costly: too much to simulate: at [12]h\S* over 250000 messages`},
		{"1h", "1000", "{do: restart, who: leader, every: 100ms}", `^costly: too much to simulate: at [1-3]m\S* it is on course for`},
	} {
		_, err := read(t, "duration: %s\npods: [{replicas: %s, release: 'leasehold:leases'}]\nevents: [%s]", c.duration, c.replicas, c.event).Run(t.Context())
		require.Error(t, err, c.event)
		assert.Regexp(t, c.refusal, err.Error())
	}
}
