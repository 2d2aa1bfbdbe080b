package kuberecord_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

func TestEachWriteHasASecondOfItsOwn(t *testing.T) {
	basis := &driver.Observation{Record: driver.Record{Renewed: time.UnixMilli(1200)}}
	for period, want := range map[time.Duration][]int64{2 * time.Second: {2000, 4100, 5000, 9000}, time.Second: {1700, 4100, 4101, 9000}} {
		var stamps kuberecord.Stamps
		var got []int64
		for _, sent := range []int64{1700, 4100, 4101, 9000} {
			got = append(got, stamps.Next(basis, &driver.Write{Claim: driver.Claim{Period: period}, Time: time.UnixMilli(sent)}).UnixMilli())
		}
		assert.Equal(t, want, got)
	}
}

func TestStretchLeavesTheSecondOfAFrequentWrite(t *testing.T) {
	var stamps kuberecord.Stamps
	basis := &driver.Observation{}
	stamps.Next(basis, &driver.Write{Claim: driver.Claim{Period: time.Second, MaxDuration: time.Minute}, Time: time.UnixMilli(4100)})
	next := stamps.Next(basis, &driver.Write{Claim: driver.Claim{Period: 2 * time.Second, MaxDuration: time.Minute}, Time: time.UnixMilli(4600)})
	assert.EqualValues(t, 5000, next.UnixMilli())
}
