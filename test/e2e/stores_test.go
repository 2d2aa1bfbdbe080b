package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/worker"
)

func onPostgresAndFile(t *testing.T, timings worker.Timings, play func(*scene, release)) {
	t.Parallel()
	for _, r := range []release{leasehold(worker.Postgres), leasehold(worker.File)} {
		t.Run(r.kinds[0], func(t *testing.T) { play(newScene(t, timings), r) })
	}
}

func TestNewcomerWaitsOutALockDeletedUnderAPausedLeader(t *testing.T) {
	onPostgresAndFile(t, brisk, func(s *scene, r release) {
		first := s.start(r)
		s.awaitWork(first)
		require.NoError(s.t, first.Pause())
		deleted := history.Now()
		s.deleteLocks(r)
		assert.GreaterOrEqual(s.t, s.awaitWork(s.start(r)).Start, deleted+brisk.LeaseDuration)
	})
}

func TestPostgresAndFileCarryShards(t *testing.T) {
	onPostgresAndFile(t, endless, func(s *scene, r release) {
		config := s.config(r)
		config.Shards = 4
		owned := func(w *fleet.Worker, want int) {
			s.eventually(func() bool {
				count := 0
				for shard := range config.Shards {
					if spans := s.HistoryOf(shard); len(spans) > 0 && spans[len(spans)-1].Worker == w.Name && spans[len(spans)-1].End > history.Now()-time.Second {
						count++
					}
				}
				return count == want
			}, w.Name+" did not get its share")
		}
		first := s.startWith(fleet.Leasehold, config)
		owned(first, 4)
		second := s.startWith(fleet.Leasehold, config)
		owned(second, 2)
		s.stop(first)
		owned(second, 4)
		for shard := range config.Shards {
			assert.NoError(s.t, s.HistoryOf(shard).Check())
		}
	})
}
