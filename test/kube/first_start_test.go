package kube_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election"
)

// BenchmarkFirstStart is a whole Run on a new lock: the dial, a read, the claim, the
// look back and the release.
func BenchmarkFirstStart(b *testing.B) {
	for b.Loop() {
		lock, err := lease.New(full.Config(), namespace, fmt.Sprint("first-", serials.Add(1)))
		require.NoError(b, err)
		elector, err := election.New(lock, election.Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(b, err)
		require.NoError(b, elector.Run(b.Context(), func(context.Context, *election.Term) error { return nil }))
	}
}
