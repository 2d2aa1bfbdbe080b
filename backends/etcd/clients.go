package etcd

import (
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// freshFor is how long a client will do for siblings that suspect their own. They
// tend to do so together.
const freshFor = time.Second

// clients are those of a lock and its siblings.
type clients struct {
	config clientv3.Config
	login  login

	mu   sync.Mutex
	made uint64
	// newest is nil once it is closed.
	newest *sharedClient
}

type sharedClient struct {
	*client
	born  time.Time
	users int
}

// join gives a store a client that it has never had, whose serial it notes in last. A new one
// is on the next endpoint: one on all of them would send a share of its calls to a
// member that is black-holed.
func (cs *clients) join(fresh bool, last *uint64) *sharedClient {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.newest == nil || *last == cs.made || fresh && time.Since(cs.newest.born) > freshFor {
		endpoint := cs.config.Endpoints[cs.made%uint64(len(cs.config.Endpoints))]
		cs.newest = &sharedClient{client: newClient(cs.config, endpoint, cs.login), born: time.Now()}
		cs.made++
	}
	*last = cs.made
	cs.newest.users++
	return cs.newest
}

func (cs *clients) leave(c *sharedClient) {
	cs.mu.Lock()
	c.users--
	unused := c.users == 0
	if unused && cs.newest == c {
		cs.newest = nil
	}
	cs.mu.Unlock()
	if unused {
		c.close()
	}
}
