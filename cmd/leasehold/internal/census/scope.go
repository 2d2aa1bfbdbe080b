package census

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/lockspec"
)

// scope is what one list or watch covers: a kind, in one namespace or in all.
type scope struct {
	*taker
	kind      kuberecord.Kind
	namespace string

	// These are guarded by the taker's mutex. members is its part of the records.
	members map[lockspec.Lock]*record
	failed  bool

	// version is that of the last list, and restUntil spaces the next from it.
	version   string
	restUntil time.Time
}

func (t *taker) newScope(kind kuberecord.Kind, namespace string) *scope {
	return &scope{taker: t, kind: kind, namespace: namespace, members: map[lockspec.Lock]*record{}}
}

func (s *scope) lockKind() lockspec.Kind { return lockspec.Kind(strings.ToLower(string(s.kind))) }

func (s *scope) request(metadataOnly string) kube.Request {
	request := kube.Request{Path: kube.CollectionPath(s.kind, s.namespace), Query: url.Values{}}
	if s.namespace == "" {
		request.Path = strings.Replace(request.Path, "/namespaces//", "/", 1)
	}
	if s.kind == kuberecord.ConfigMap {
		request.Accept = metadataOnly
	} else if !s.Heartbeats {
		request.Query.Set("labelSelector", "!"+apiServerLabel)
		if s.namespace == "" {
			request.Query.Set("fieldSelector", "metadata.namespace!="+nodeLeases)
		}
	}
	return request
}

// begin lists the scope, which counts as covered if that works.
func (s *scope) begin(ctx context.Context) error {
	err := s.read(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed = err != nil; !s.failed {
		s.scopes = append(s.scopes, s)
	}
	return err
}

func (s *scope) read(ctx context.Context) (err error) {
	asked := time.Now()
	s.version, err = s.list(ctx, s.request(metadataList), func(item []byte) error {
		if !mayBeLock(s.kind, item) {
			return nil
		}
		return s.take(item, false, asked)
	})
	if err != nil {
		return err
	}
	// The server spends at most a third of its time on us.
	s.restUntil = time.Now().Add(max(time.Second, 2*time.Since(asked)))
	s.mu.Lock()
	defer s.mu.Unlock()
	for spec, r := range s.members {
		if r.known.Before(asked) {
			s.forget(spec)
		}
	}
	return nil
}

func (s *scope) forget(spec lockspec.Lock) {
	delete(s.members, spec)
	delete(s.records, spec)
}

func (s *scope) take(item []byte, deleted bool, asked time.Time) error {
	o, err := parse(s.kind, item)
	if err != nil {
		return err
	}
	spec := lockspec.Lock{Kind: s.lockKind(), Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
	s.mu.Lock()
	defer s.mu.Unlock()
	if deleted || !o.isLock(s.kind) {
		s.forget(spec)
		return nil
	}
	r := s.members[spec]
	if r == nil {
		r = &record{scope: s, Election: Election{Tracker: survey.NewTracker(spec.String(), s.Timings), Spec: spec}}
		s.members[spec], s.records[spec] = r, r
	}
	r.created, r.selected = o.Metadata.CreationTimestamp, s.Selector.Matches(o.Metadata.Labels)
	r.take(&o.seen, asked)
	return nil
}

// follow keeps the records current until observing ends. A watch may lag or be cut off, so
// only a list makes a holder stale. Without a watch, lists do it all.
func (s *scope) follow(ctx, observing context.Context) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	var watching, denied atomic.Bool
	watch := func() {
		if version := s.version; !denied.Load() && !watching.Swap(true) {
			watcher.Go(func() {
				denied.Store(kube.HasCode(s.watch(observing, version), http.StatusForbidden))
				watching.Store(observing.Err() != nil)
			})
		}
	}
	watch()
	for last := false; !last; {
		last = !sleep(observing, reviewPeriod)
		if !last && time.Now().Before(s.restUntil) || !s.needsList(watching.Load(), last) {
			continue
		}
		if err := s.read(ctx); err != nil {
			s.fail(err)
			return
		}
		watch()
	}
}

func (s *scope) needsList(watching, last bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.members {
		lastChance := last && r.Pulse == survey.Unseen && (!watching || s.Thorough)
		if r.Overdue() || lastChance || !last && !watching {
			return true
		}
	}
	return false
}

func (s *scope) fail(err error) {
	gap := s.gap(err)
	gap.Text += "; what is said of them may be out of date"
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed, s.gaps = true, append(s.gaps, gap)
}

func (s *scope) watch(ctx context.Context, version string) error {
	request := s.request(metadataEvents)
	request.Query.Set("watch", "true")
	request.Query.Set("resourceVersion", version)
	body, err := s.session.Stream(ctx, request)
	if err != nil {
		return err
	}
	defer body.Close()
	for events := json.NewDecoder(body); ; {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		// An error mostly says that the list is too old to go on from, which the next one cures.
		if err := events.Decode(&event); err != nil || event.Type == "ERROR" {
			return err
		}
		if err := s.take(event.Object, event.Type == "DELETED", time.Time{}); err != nil {
			return err
		}
	}
}
