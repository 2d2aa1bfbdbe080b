package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/census"
	"github.com/leasehold/leasehold/internal/kube"
)

// Flags that have a meaning only for a census, and only for named locks.
var (
	censusOnly = []string{"all-namespaces", "selector", "heartbeats", "unhealthy"}
	locksOnly  = []string{"lock", "watch", "replicas"}
)

func firstGiven(cmd *cobra.Command, flags []string) string {
	if i := slices.IndexFunc(flags, cmd.Flags().Changed); i >= 0 {
		return "--" + flags[i]
	}
	return ""
}

// wantsCensus leaves -n its other meaning beside --lock: the namespace of a lock that names none.
func (f *readFlags) wantsCensus(cmd *cobra.Command) bool {
	return firstGiven(cmd, censusOnly) != "" || cmd.Flags().Changed("namespace") && !f.locks.HasLocks()
}

func (f *readFlags) takeCensus(cmd *cobra.Command, options census.Options) (*census.Census, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	if other := firstGiven(cmd, locksOnly); other != "" {
		return nil, fmt.Errorf("%s is for the locks of one election, and %s for all that are in a namespace or a cluster; give one or the other",
			other, cmp.Or(firstGiven(cmd, censusOnly), "-n without --lock"))
	}
	if !f.allNamespaces && !cmd.Flags().Changed("namespace") {
		return nil, errors.New("it isn't said where to look; add -A, or -n NAMESPACE")
	}
	var err error
	if options.Selector, err = labels.Parse(f.selector); err != nil {
		return nil, fmt.Errorf("--selector %q: %w; write it as for kubectl, such as app=billing,tier!=test", f.selector, err)
	}
	cluster, err := f.locks.Cluster()
	if err != nil {
		return nil, err
	}
	if !f.allNamespaces {
		if options.Namespace, err = kube.Namespace(cluster.Namespace()); err != nil {
			return nil, err
		}
	}
	options.Heartbeats, options.Observe = f.heartbeats, f.observe
	if options.Thorough {
		options.Observing = func() { f.announce(cmd) }
	}
	return census.Take(cmd.Context(), cluster, options), nil
}
