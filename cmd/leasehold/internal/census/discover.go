package census

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/internal/printable"
)

// Gap is a part of the answer that is missing. Its text is fit for a terminal.
type Gap struct {
	// Locks is such as "configmap/*" or "lease/shop/*".
	Locks string `json:"locks"`
	Text  string `json:"text"`
	Fix   string `json:"fix"`
}

// namespacesAtOnce spares the server a request for every namespace at the same moment.
const namespacesAtOnce = 8

// discover lists one kind. Where all namespaces at once are forbidden, single ones may not be.
func (t *taker) discover(ctx context.Context, kind kuberecord.Kind) {
	whole := t.newScope(kind, t.Namespace)
	err := whole.begin(ctx)
	if err == nil {
		return
	}
	gap := whole.gap(err)
	if t.Namespace == "" && kube.HasCode(err, http.StatusForbidden) {
		namespaces := t.namespaces(ctx)
		var listing errgroup.Group
		listing.SetLimit(namespacesAtOnce)
		for i, namespace := range namespaces {
			listing.Go(func() error {
				if t.newScope(kind, namespace).begin(ctx) != nil {
					namespaces[i] = ""
				}
				return nil
			})
		}
		_ = listing.Wait() // The gap covers each that failed.
		if namespaces = slices.DeleteFunc(namespaces, func(name string) bool { return name == "" }); len(namespaces) > 0 {
			gap.Text += ", so only those in " + printable.Text(strings.Join(namespaces, ", ")) + " were looked at"
		}
	}
	t.addGap(gap)
}

// namespaces are all, or else the one that the user works in.
func (t *taker) namespaces(ctx context.Context) (names []string) {
	_, err := t.list(ctx, kube.Request{Path: "/api/v1/namespaces", Accept: metadataList}, func(item []byte) error {
		var namespace struct{ Metadata struct{ Name string } }
		err := json.Unmarshal(item, &namespace)
		names = append(names, namespace.Metadata.Name)
		return err
	})
	if err == nil {
		return slices.DeleteFunc(names, func(name string) bool { return name == nodeLeases && !t.Heartbeats })
	}
	if own, err := kube.Namespace(t.cluster.Namespace()); err == nil {
		return []string{own}
	}
	return nil
}

// checkNamespace looks for a misspelling, since a namespace that doesn't exist lists as an empty one.
func (t *taker) checkNamespace(ctx context.Context) {
	if len(t.gaps) > 0 {
		return
	}
	_, err := survey.Within(ctx, t.Timeout, func(ctx context.Context) ([]byte, error) {
		return t.session.Do(ctx, kube.Request{Path: "/api/v1/namespaces/" + t.Namespace})
	})
	if kube.HasCode(err, http.StatusNotFound) {
		t.addGap(Gap{Locks: "*/" + t.Namespace + "/*", Text: "the namespace " + t.Namespace + " does not exist", Fix: "check -n and --context"})
	}
}

func (t *taker) addGap(gap Gap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gaps = append(t.gaps, gap)
}

func (s *scope) gap(err error) Gap {
	what := fmt.Sprintf("%ss in %s", s.kind, cmp.Or(s.namespace, "all namespaces"))
	gap := Gap{
		Locks: path.Join(string(s.lockKind()), s.namespace, "*"),
		Text:  fmt.Sprintf("can't list %s at %s: %s", what, printable.Text(s.cluster.Server()), printable.Text(err.Error())),
		Fix:   "check that the API server is up, and the kubeconfig's address and credentials",
	}
	// Impersonation is refused with the same code.
	if kube.HasCode(err, http.StatusForbidden) && strings.Contains(err.Error(), "cannot list resource") {
		role := "a Role there"
		if s.namespace == "" {
			role = "a ClusterRole"
		}
		gap.Text, gap.Fix = "may not list "+what, fmt.Sprintf("ask for %s with list and watch on %s", role, kube.Resource(s.kind))
	}
	return gap
}
