package chaos

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func draw(seed uint64, atLeast int) (faults []fault) {
	for s := newSchedule(seed); len(faults) < atLeast; {
		faults = append(faults, s.round()...)
	}
	return faults
}

func TestTheSeedDecidesTheSchedule(t *testing.T) {
	assert.Equal(t, draw(1, 500), draw(1, 500))
	assert.NotEqual(t, draw(1, 500), draw(2, 500))
}

func TestEveryKindOfFaultComesEarly(t *testing.T) {
	for seed := range uint64(20) {
		met := map[kind]bool{}
		for _, f := range draw(seed, 24) {
			met[f.kind] = true
		}
		assert.Len(t, met, len(kinds)+1, "seed %d", seed)
	}
}
