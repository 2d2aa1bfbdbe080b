package multi_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/election"
)

func TestNestedLocksKeepTheirOrder(t *testing.T) {
	inner, err := multi.New(memory.New("b"), memory.New("a"))
	require.NoError(t, err)
	outer, err := multi.New(inner, memory.New("c"))
	require.NoError(t, err)
	e, err := election.New(outer, election.Config{})
	require.NoError(t, err)
	require.Equal(t, "memory/b+memory/a+memory/c", e.Status().Lock)
}

func TestBadMembersAreRefused(t *testing.T) {
	a := memory.New("a")
	both, err := multi.New(a, memory.New("b"))
	require.NoError(t, err)
	for want, locks := range map[string][]election.Lock{
		"got 0 locks":              nil,
		"got 1 locks":              {a},
		"a lock is nil":            {a, nil},
		"memory/a is listed twice": {a, a.Client()},
		"memory/b is listed twice": {both, memory.New("b")},
		"excludes nobody":          {a, election.AlwaysLead()},
	} {
		_, err := multi.New(locks...)
		require.ErrorContains(t, err, want)
	}
}
