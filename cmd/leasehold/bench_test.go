//go:build linux

package main

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkAnswer reports the median time from start to exit, less the observation
// time that the command states. The round trips on loopback are left in.
func BenchmarkAnswer(b *testing.B) {
	s := newShop(b).admin()
	locks := map[string]string{"lease": billing, "etcd": " --lock etcd/billing --endpoints " + server.Etcd.Members[0].Addr}
	for store, lock := range locks {
		s.lead("a", lock)
		for _, command := range []string{"status", "doctor"} {
			b.Run(command+"/"+store, func(b *testing.B) {
				var beyond []float64
				for b.Loop() {
					began := time.Now()
					said, err := s.command(command + " -o json" + lock).Output()
					took := time.Since(began)
					require.NoError(b, err)
					var answer struct{ ObservedSeconds float64 }
					require.NoError(b, json.Unmarshal(said, &answer))
					beyond = append(beyond, 1000*(took.Seconds()-answer.ObservedSeconds))
				}
				slices.Sort(beyond)
				b.ReportMetric(beyond[len(beyond)/2], "ms-beyond-observation")
			})
		}
	}
}
