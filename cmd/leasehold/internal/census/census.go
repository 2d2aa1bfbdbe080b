// Package census finds every election in a Kubernetes namespace or cluster, and follows
// them all at once. It sends only lists and watches, and never asks for a ConfigMap's data.
package census

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/lockspec"
)

// Options say where to look, and for how long.
type Options struct {
	survey.Settings
	// Namespace is empty for all.
	Namespace string
	// Selector is applied here and not by the server, since the other half of a split may have no labels.
	Selector   labels.Selector
	Heartbeats bool
	// Observe bounds the watch for renewals.
	Observe time.Duration
	// Thorough also waits for the successor of a release, and for a young term to end.
	Thorough bool
	// Observing, if set, is called before that watch, if there is one.
	Observing func()
}

// Census is what was found.
type Census struct {
	// Elections are in the order of namespace, name and kind.
	Elections []*Election
	Gaps      []Gap
	// Observed is the time spent watching for renewals.
	Observed time.Duration

	namespace string
}

// Count says how many elections there are, in a sentence.
func (c *Census) Count() string {
	text := fmt.Sprintf("Elections in %s: %d", cmp.Or(c.namespace, "all namespaces"), len(c.Elections))
	if len(c.Gaps) > 0 {
		text += ", of those that could be listed"
	}
	return text + "."
}

// taker is one census in the making.
type taker struct {
	Options
	cluster *connect.Cluster
	session *kube.Session

	mu      sync.Mutex
	records map[lockspec.Lock]*record
	// scopes are those that have been listed.
	scopes []*scope
	gaps   []Gap
}

// Take lists the locks, and watches until each holder has shown its pulse.
func Take(ctx context.Context, cluster *connect.Cluster, options Options) *Census {
	t := &taker{Options: options, cluster: cluster, session: cluster.Session(), records: map[lockspec.Lock]*record{}}
	defer t.session.Close()
	var listing sync.WaitGroup
	for _, kind := range []kuberecord.Kind{kuberecord.Lease, kuberecord.ConfigMap} {
		listing.Go(func() { t.discover(ctx, kind) })
	}
	listing.Wait()
	if t.Namespace != "" && len(t.records) == 0 {
		t.checkNamespace(ctx)
	}
	observed := t.observe(ctx)
	slices.SortFunc(t.gaps, func(a, b Gap) int { return cmp.Compare(a.Locks, b.Locks) })
	return &Census{Elections: t.elections(), Gaps: t.gaps, Observed: observed, namespace: t.Namespace}
}

// reviewPeriod is how often the records are gone through, which is too much work for each event.
const reviewPeriod = 100 * time.Millisecond

func (t *taker) observe(ctx context.Context) time.Duration {
	if t.Observe == 0 || !t.pending(0) {
		return 0
	}
	if t.Observing != nil {
		t.Observing()
	}
	began := time.Now()
	observing, stop := context.WithCancel(ctx)
	defer stop()
	defer time.AfterFunc(t.Observe, stop).Stop()
	var following sync.WaitGroup
	for _, s := range t.scopes {
		if len(s.members) > 0 {
			following.Go(func() { s.follow(ctx, observing) })
		}
	}
	for sleep(observing, reviewPeriod) && t.pending(time.Since(began)) {
	}
	observed := time.Since(began)
	stop()
	following.Wait()
	return observed
}

// pending reports whether watching on could change what is said of any election.
func (t *taker) pending(watched time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.records {
		if r.scope.failed {
			continue
		}
		table := t.tableOf(r)
		undecided := r.Pulse == survey.Unseen && !r.Flaps() || t.Thorough && table == nil && r.unsettled(watched, 2*t.Timings.RetryPeriod)
		if undecided && (r.selected || table.isSelected() || t.records[survey.Namesake(r.Spec)].isSelected()) {
			return true
		}
	}
	return false
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
