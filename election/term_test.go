package election_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
)

func whileLeading(tb testing.TB, do func(*election.Elector, *election.Term)) {
	e, err := election.New(memory.New("x"), election.Config{Logger: quiet})
	require.NoError(tb, err)
	require.NoError(tb, e.Run(tb.Context(), func(_ context.Context, term *election.Term) error {
		do(e, term)
		return nil
	}))
}

func TestValidDoesNotAllocate(t *testing.T) {
	allocations := -1.0
	whileLeading(t, func(_ *election.Elector, term *election.Term) {
		allocations = testing.AllocsPerRun(1000, func() { term.Valid() })
	})
	require.Zero(t, allocations)
}

func BenchmarkValid(b *testing.B) {
	whileLeading(b, func(_ *election.Elector, term *election.Term) {
		b.ReportAllocs()
		for b.Loop() {
			term.Valid()
		}
	})
}

func BenchmarkStatus(b *testing.B) {
	whileLeading(b, func(e *election.Elector, _ *election.Term) {
		b.ReportAllocs()
		for b.Loop() {
			e.Status()
		}
	})
}
