package connect

import (
	"errors"

	"k8s.io/client-go/rest"
)

// HasLocks reports whether --lock was given.
func (f *Flags) HasLocks() bool { return len(f.locks) > 0 }

// Cluster is the one that the flags select, whatever the locks are.
func (f *Flags) Cluster() (*Cluster, error) {
	cluster, err := f.kube.cluster()
	if err != nil {
		return nil, errors.New(hideLogins(err.Error()))
	}
	return cluster, nil
}

// Config is for a client of the cluster's own.
func (c *Cluster) Config() *rest.Config { return c.config }

// Namespace is that of --namespace or the context, and may be empty.
func (c *Cluster) Namespace() string { return c.namespace }
