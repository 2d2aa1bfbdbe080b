// Package etcd keeps a lock in etcd, under keys that start with the lock's name
// and a dot. A steady leader adds no revisions, and safety never rests on the
// timing of etcd's own leases.
//
// Candidates of etcd's concurrency package on the same name take turns with
// these, so that a service can move over from that package, and back.
package etcd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrules"
)

// maxName is far above any real name, and far below etcd's limit on a request.
const maxName = 1024

// New returns the lock called name. It does not contact etcd.
//
// The lock opens connections of its own, each to one of config's endpoints, so
// list every member. Locks with the same config share them, and their native
// leases and renewals; TLS, loggers and dial options must be the same values,
// not copies. With authentication on, the user needs to read and write the
// prefix name+"." and the key name+"/leasehold", and to read the prefix name+"/".
//
// The election decides when to retry and give up, so config's Context,
// DialTimeout, AutoSyncInterval, RejectOldCluster, message sizes and retry
// settings are not used. The etcd client logs nothing unless Logger or LogConfig
// is set.
func New(config clientv3.Config, name string) (driver.Lock, error) {
	if name == "" {
		return nil, errors.New(`etcd: the lock has no name; give it one that all its candidates share, such as "billing"`)
	}
	if len(name) > maxName {
		return nil, fmt.Errorf("etcd: the lock's name has %d bytes; shorten it to %d at most", len(name), maxName)
	}
	endpoints, err := cleanEndpoints(config.Endpoints)
	if err != nil {
		return nil, err
	}
	login, err := loginOf(config)
	if err != nil {
		return nil, err
	}

	// With these unset, making a client does no I/O, and it sends each call once.
	config.Username, config.Password, config.Token = "", "", ""
	config.Context, config.AutoSyncInterval, config.RejectOldCluster = nil, 0, false
	config.Endpoints, config.MaxUnaryRetries = endpoints, 1
	if config.Logger == nil && config.LogConfig == nil {
		config.Logger = quiet
	}
	return driver.Single(&store{pool: poolFor(config, login), keys: keysOf(name)}), nil
}

var quiet = zap.NewNop()

func cleanEndpoints(given []string) ([]string, error) {
	if len(given) == 0 {
		return nil, errors.New(`etcd: Config.Endpoints is empty; list the members, such as "https://etcd-0:2379"`)
	}
	endpoints := make([]string, len(given))
	for i, endpoint := range given {
		endpoint = strings.TrimSpace(endpoint)
		switch {
		case endpoint == "":
			return nil, fmt.Errorf("etcd: endpoint %d of %d is empty; remove it", i+1, len(given))
		case strings.HasPrefix(endpoint, "unix:"), strings.HasPrefix(endpoint, "unixs:"):
		case strings.Contains(endpoint, "@"):
			// Errors name their endpoint, so this one would end up in logs.
			return nil, fmt.Errorf("etcd: endpoint %d of %d holds a user or password; move those to Config.Username and Config.Password", i+1, len(given))
		case strings.ContainsAny(endpoint, ", "):
			return nil, fmt.Errorf("etcd: endpoint %q is a list; give each member as an endpoint of its own", endpoint)
		}
		endpoints[i] = endpoint
	}
	return endpoints, nil
}

type store struct {
	*pool
	// newestClient is the serial of the last that this store used. Like conns, it is guarded by pool.mu.
	newestClient uint64
	conns        int

	keys    keys
	seat    bool
	shadow  shadow
	permit  permit
	granted lastGrant
	object  lastObject
	shrinks etcdrules.Shrinks
	// steady is set while the lock was last seen Alive, and failing while its last
	// transaction failed, which may be for a reason that would spoil a batch.
	steady, failing atomic.Bool
}

func (s *store) Name() string { return "etcd/" + s.keys.name }

func (s *store) Location() string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(s.config.Endpoints))), ",")
}

// Sibling keeps all its keys under the prefix that the lock may write.
func (s *store) Sibling(suffix string) (driver.Store, error) {
	return &store{pool: s.pool, keys: keysOf(s.keys.name + "." + suffix), seat: true}, nil
}

func (s *store) Dial(fresh bool) driver.Conn { return &conn{store: s, client: s.join(s, fresh)} }
