// Package kube keeps a lock in a Lease or a ConfigMap.
//
// It speaks plain HTTP and takes only credentials from client-go, whose REST
// client resends requests unasked and shares connections and a rate limit with
// the application.
package kube

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// Transport is the connections to one API server. They are opened on demand and
// closed with their last user.
type Transport struct {
	// origin is the caller's configuration, and only compared.
	origin *rest.Config
	config *rest.Config
	server *url.URL
	plugin *plugin

	mu      sync.Mutex
	links   []*link // oldest first
	serials uint64
	// censuses is by the path of a collection.
	censuses map[string]*census
}

// NewTransport checks config, and the files that it names, without connecting.
func NewTransport(config *rest.Config) (*Transport, error) {
	if config == nil {
		return nil, errors.New("the Kubernetes configuration is nil; get one from rest.InClusterConfig or clientcmd")
	}
	if config.Host == "" {
		return nil, errors.New("the Kubernetes configuration has no Host; get one from rest.InClusterConfig or clientcmd")
	}
	t := &Transport{origin: config, config: rest.CopyConfig(config), plugin: pluginOf(config), censuses: map[string]*census{}}
	if t.config.UserAgent == "" {
		t.config.UserAgent = rest.DefaultKubernetesUserAgent() + " leasehold"
	}
	var err error
	if t.server, _, err = rest.DefaultServerUrlFor(t.config); err != nil || (t.server.Scheme != "https" && t.server.Scheme != "http") {
		return nil, fmt.Errorf("the Kubernetes configuration's Host (%q) must be an https or http URL, or a host and port", config.Host)
	}
	if _, err = (&link{transport: t, pool: newPool()}).ready(); err != nil {
		return nil, err
	}
	return t, nil
}

// Open returns a session on t's newest link, for requests that aren't a lock's.
func Open(t *Transport) *Session { return t.dial(false, new(atomic.Uint64)) }

// dial never blocks. newest is the serial of the newest link that the caller has
// been given. A later one that is still young counts as fresh, so that locks
// which lose a connection together don't each dial their own.
func (t *Transport) dial(fresh bool, newest *atomic.Uint64) *Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	var l *link
	if len(t.links) > 0 {
		l = t.links[len(t.links)-1]
	}
	if l == nil || fresh && !l.freshFor(newest.Load()) {
		t.serials++
		l = &link{transport: t, serial: t.serials, born: time.Now(), pool: newPool()}
		t.links = append(t.links, l)
	}
	l.users++
	newest.Store(max(newest.Load(), l.serial))
	return &Session{t, l}
}

func (t *Transport) leave(l *link) {
	t.mu.Lock()
	l.users--
	unused := l.users == 0
	if unused {
		t.links = slices.DeleteFunc(t.links, func(other *link) bool { return other == l })
	}
	t.mu.Unlock()
	if unused {
		l.pool.close()
	}
}
