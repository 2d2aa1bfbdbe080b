package follow

import (
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// MaxAliveLag is how long a store must call a holder Alive for that to be a sign of life.
func MaxAliveLag(seen *driver.Observation) time.Duration { return max(seen.AliveLag, leastAliveLag) }
