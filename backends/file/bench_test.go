//go:build linux

package file_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/file"
	"github.com/leasehold/leasehold/election"
)

// BenchmarkHandover reports the time from a leader's shutdown to its successor's work.
func BenchmarkHandover(b *testing.B) {
	path, began := filepath.Join(b.TempDir(), "lock"), make(chan time.Time)
	campaign := func() context.CancelFunc {
		lock, err := file.New(path)
		require.NoError(b, err)
		elector, err := election.New(lock, election.Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(b, err)
		ctx, stop := context.WithCancel(b.Context())
		done := make(chan error)
		go func() {
			done <- elector.Run(ctx, func(ctx context.Context, _ *election.Term) error {
				began <- time.Now()
				<-ctx.Done()
				return nil
			})
		}()
		b.Cleanup(func() { <-done })
		return stop
	}
	stop := campaign()
	<-began
	var gaps []float64
	for b.Loop() {
		next := campaign()
		time.Sleep(100 * time.Millisecond)
		asked := time.Now()
		stop()
		stop, gaps = next, append(gaps, (<-began).Sub(asked).Seconds()*1000)
	}
	stop()
	slices.Sort(gaps)
	b.ReportMetric(gaps[len(gaps)/2], "median-ms")
	b.ReportMetric(gaps[len(gaps)-1], "longest-ms")
}
