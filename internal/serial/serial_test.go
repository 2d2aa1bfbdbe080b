package serial_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold/leasehold/internal/serial"
)

func TestAStuckJobCostsTheOldestOfThoseThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q serial.Queue
		var ran []int
		var dropped []bool
		stuck := make(chan struct{})
		q.Add(2, func() { <-stuck })
		for i := range 4 {
			dropped = append(dropped, q.Add(2, func() { ran = append(ran, i) }))
		}
		close(stuck)
		synctest.Wait()
		assert.Equal(t, []bool{false, false, true, true}, dropped)
		assert.Equal(t, []int{2, 3}, ran)

		q.Add(2, func() { ran = append(ran, 4) })
		synctest.Wait()
		assert.Equal(t, []int{2, 3, 4}, ran, "it didn't start again")
	})
}
