package etcd

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrules"
)

// expirySlack covers etcd's search for expired leases, twice a second, and the
// round of consensus that revokes one.
const expirySlack = time.Second

// grant is a native lease with the TTL that etcd gave it, which may be longer than
// was asked for. The TTL is zero if etcd didn't tell.
type grant struct {
	lease int64
	ttl   time.Duration
}

// lastGrant remembers one lease, as only one vouches for a lock at a time.
type lastGrant struct{ atomic.Pointer[grant] }

func (l *lastGrant) ttlOf(lease int64) (ttl time.Duration, remembered bool) {
	if last := l.Load(); last != nil && last.lease == lease {
		return last.ttl, true
	}
	return 0, false
}

// ttlOf goes by what the lock or its pool has learnt.
func (c *conn) ttlOf(lease int64) (ttl time.Duration, remembered bool) {
	if ttl, remembered = c.granted.ttlOf(lease); remembered || lease == 0 {
		return ttl, remembered
	}
	ttl, remembered = c.lastSeen.ttlOf(lease)
	c.locked(func() {
		if own := c.leases[aliveKind.ttl]; own != nil && own.lease == lease {
			ttl, remembered = own.ttl, true
		}
	})
	if remembered {
		c.granted.Store(&grant{lease, ttl})
	}
	return ttl, remembered
}

// observe reports s without a further request.
func (c *conn) observe(s *snapshot) driver.Observation {
	seen := c.shadow.observe(s)
	seen.Object = c.object.share(s, seen.Object)
	c.steady.Store(seen.Alive)
	if ttl, _ := c.ttlOf(s.voucher()); ttl > 0 {
		seen.AliveLag = ttl + expirySlack
	}
	return seen
}

// learnAndObserve first asks for the TTL of a lease that it sees for the first time.
// A failure is remembered too, or a slow etcd would be asked with every read.
func (c *conn) learnAndObserve(ctx context.Context, s *snapshot) driver.Observation {
	lease := s.voucher()
	if _, remembered := c.ttlOf(lease); lease != 0 && !remembered {
		attempt, cancel := context.WithTimeout(ctx, etcdrules.AliveTTL)
		defer cancel()
		if ttl, err := c.client.grantedTTL(attempt, lease); err == nil || ctx.Err() == nil {
			c.granted.Store(&grant{lease, ttl})
			c.lastSeen.Store(&grant{lease, ttl})
		}
	}
	return c.observe(s)
}
