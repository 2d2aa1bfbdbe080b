package measure

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold/leasehold/test/rig/worker"
)

func TestALeaseThatGrowsWhileItShrinksIsCounted(t *testing.T) {
	var changes []worker.Event
	for i, seconds := range []int{20, 40, 20, 40, 10, 5} {
		changes = append(changes, worker.Event{At: time.Duration(i) * time.Minute, Lease: time.Duration(seconds) * time.Second})
	}
	var step Step
	assert.True(t, step.stretched(changes[:5], time.Second))
	assert.False(t, step.stretched(changes, time.Second))
	assert.Equal(t, Step{Lease: 40 * time.Second, Short: 5*time.Minute - time.Second, Regrew: 1}, step)
}
