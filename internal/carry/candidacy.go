package carry

import (
	"context"
	"time"

	"github.com/leasehold/leasehold/internal/timing"
)

type candidacyKey struct{}

// WithCandidacy tells stores that these requests are a candidate's, so that they can
// prepare for its claim. One that only follows the election passes false.
func WithCandidacy(ctx context.Context, stands bool, t timing.Timings) context.Context {
	var longest time.Duration
	if stands {
		longest = max(t.LeaseDuration, t.MaxLeaseDuration)
	}
	return context.WithValue(ctx, candidacyKey{}, longest)
}

// Candidacy is the longest lease that the sender of a request may count on, or zero if
// it is no candidate.
func Candidacy(ctx context.Context) time.Duration {
	longest, _ := ctx.Value(candidacyKey{}).(time.Duration)
	return longest
}
