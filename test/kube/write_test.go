package kube_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestLateWriteChangesNothing(t *testing.T) {
	events := map[string]func(p place, conn driver.Conn, holder claim) error{
		"taken by leasehold": func(p place, conn driver.Conn, _ claim) error {
			_, err := newClaim().tryAcquire(p.t, conn)
			return err
		},
		"taken by a PUT that keeps our annotation": func(p place, _ driver.Conn, holder claim) error {
			stored, _ := json.Marshal(p.read())
			for _, quote := range []string{`"`, `\"`} {
				field := "holderIdentity" + quote + ":" + quote
				stored = []byte(strings.Replace(string(stored), field+holder.Holder, field+"other", 1))
			}
			return server.Do(http.MethodPut, p.path(), json.RawMessage(stored), nil)
		},
		"taken after the managers were cleared": func(p place, _ driver.Conn, _ claim) error {
			require.NoError(p.t, p.clearManagers())
			return p.setHolder("other")
		},
		"taken beside a label edit": func(p place, _ driver.Conn, _ claim) error {
			require.NoError(p.t, p.label())
			return p.setHolder("other")
		},
		"blanked": func(p place, _ driver.Conn, _ claim) error { return p.setHolder("") },
		"record removed": func(p place, _ driver.Conn, _ claim) error {
			if p.kind == kuberecord.Lease {
				return p.edit(object{"spec": nil})
			}
			return p.annotate(object{kuberecord.SpecAnnotation: nil})
		},
		"every annotation removed": func(p place, _ driver.Conn, _ claim) error { return p.annotate(nil) },
		"deleted":                  func(p place, _ driver.Conn, _ claim) error { return p.delete() },
		"made anew, empty": func(p place, _ driver.Conn, _ claim) error {
			require.NoError(p.t, p.delete())
			return p.create(object{})
		},
		"made anew from a backup": func(p place, _ driver.Conn, _ claim) error {
			backup := p.read()
			delete(backup["metadata"].(object), "resourceVersion")
			require.NoError(p.t, p.delete())
			return p.create(backup)
		},
		"released": func(p place, conn driver.Conn, holder claim) error {
			_, err := conn.Release(p.t.Context(), get(p.t, conn), holder.write(false))
			return err
		},
		"released by a patch": func(p place, conn driver.Conn, holder claim) error {
			_, err := conn.Release(p.t.Context(), get(p.t, conn), holder.write(true))
			return err
		},
	}
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		for name, event := range events {
			t.Run(name, func(t *testing.T) {
				p, holder := newPlace(t, kind), newClaim()
				conn := p.dial(full.Config())
				basis := holder.acquire(t, conn)
				require.NoError(t, event(p, conn, holder))
				before := get(t, conn)

				for _, overlap := range []bool{true, false} {
					_, err := conn.Renew(t.Context(), basis, holder.write(overlap))
					require.ErrorIs(t, err, driver.ErrConflict, "Renew, overlap %t", overlap)
					_, err = conn.Release(t.Context(), basis, holder.write(overlap))
					require.ErrorIs(t, err, driver.ErrConflict, "Release, overlap %t", overlap)
				}
				assert.Equal(t, before, get(t, conn))
			})
		}
	})
}

func (p place) clearManagers() error {
	return p.edit(object{"metadata": object{"managedFields": []object{{}}}})
}

func TestRenewalsOverlapInOneRequestEach(t *testing.T) {
	origins := map[string]func(p place, conn driver.Conn) error{
		"new":           func(place, driver.Conn) error { return nil },
		"created empty": func(p place, _ driver.Conn) error { return p.create(object{}) },
		"created by Helm": func(p place, _ driver.Conn) error {
			return p.create(object{"metadata": object{"labels": object{"by": "helm"}}})
		},
		"held just before": func(p place, conn driver.Conn) error {
			_, err := newClaim().tryAcquire(p.t, conn)
			return err
		},
		"without managers": func(p place, conn driver.Conn) error {
			newClaim().acquire(p.t, conn)
			return p.clearManagers()
		},
	}
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		for name, prepare := range origins {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p, proxy := newPlace(t, kind), kubeRelay(t)
				direct := p.dial(full.Config())
				require.NoError(t, prepare(p, direct))
				holder := newClaim()
				basis := holder.acquire(t, direct)

				conn := p.dial(proxy.Config(full.Config()))
				_, err := conn.Renew(t.Context(), basis, holder.write(false))
				require.NoError(t, err)
				// The server orders managers by whole seconds.
				time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
				for range 3 {
					w := holder.write(true)
					seen, err := conn.Renew(t.Context(), basis, w)
					require.NoError(t, err)
					assert.Equal(t, w.Seq, seen.Seq)
				}
				assert.Equal(t, map[string]int{"update": 1, "patch": 3}, proxy.Counts())
			})
		}
	})
}

// priorityRecorder keeps the priority level that the server gave each method.
type priorityRecorder struct {
	http.RoundTripper
	levels map[string]string
}

func (p priorityRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := p.RoundTripper.RoundTrip(request)
	if err == nil {
		p.levels[request.Method] = response.Header.Get("X-Kubernetes-PF-PriorityLevel-UID")
	}
	return response, err
}

func TestSteadyRenewalHasTheProtectedPriority(t *testing.T) {
	t.Parallel()
	var protected struct{ Metadata struct{ UID string } }
	require.NoError(t, server.Do(http.MethodGet, "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations/leader-election", nil, &protected))
	p, holder, levels := newPlace(t, kuberecord.Lease), newClaim(), map[string]string{}
	p.namespace = "kube-system"
	config := p.user(rules(testenv.AllVerbs)).Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return priorityRecorder{next, levels} })
	conn := p.dial(config)
	basis := holder.acquire(t, conn)
	for _, overlap := range []bool{false, true} {
		_, err := conn.Renew(t.Context(), basis, holder.write(overlap))
		require.NoError(t, err)
	}
	assert.Equal(t, protected.Metadata.UID, levels[http.MethodPut])
	assert.NotEqual(t, protected.Metadata.UID, levels[http.MethodPatch])
}

func TestWritesKeepTheRestOfTheObject(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p, holder := newPlace(t, kind), newClaim()
		metadata := object{
			"labels":          object{"team": "billing"},
			"finalizers":      []any{"example.com/keep"},
			"ownerReferences": []any{object{"apiVersion": "apps/v1", "kind": "Deployment", "name": "p", "uid": "1"}},
			"annotations":     object{"note": "<b>\"é\"\n"},
		}
		content := object{"data": object{"state": "{}"}, "binaryData": object{"blob": "AP8="}, "metadata": metadata}
		require.NoError(t, p.create(content))
		before := p.read()

		conn := p.dial(full.Config())
		empty := get(t, conn)
		assert.Equal(t, driver.Absent, empty.State)
		assert.NotEmpty(t, empty.Origin)
		seen := holder.acquire(t, conn)
		seen, err := conn.Renew(t.Context(), seen, holder.write(true))
		require.NoError(t, err)
		_, err = conn.Release(t.Context(), seen, holder.write(false))
		require.NoError(t, err)

		after := p.read()
		for _, stored := range []object{before, after} {
			metadata := stored["metadata"].(object)
			delete(stored, "spec")
			delete(metadata, "resourceVersion")
			delete(metadata, "managedFields")
			delete(metadata["annotations"].(object), kuberecord.MarkAnnotation)
			delete(metadata["annotations"].(object), kuberecord.SpecAnnotation)
		}
		assert.Equal(t, before, after)
	})
}

func TestThousandTermsLeaveNoTrace(t *testing.T) {
	eachKindAlone(t, func(t *testing.T, kind kuberecord.Kind) {
		p := newPlace(t, kind)
		conn := p.dial(full.Config())
		seen, sizeAtTen := get(t, conn), 0
		for term := 1; term <= 1000; term++ {
			holder := newClaim()
			var err error
			seen, err = conn.Acquire(t.Context(), seen, holder.write(false))
			require.NoError(t, err)
			if term%10 == 5 {
				seen, err = conn.Release(t.Context(), seen, holder.write(term%20 == 5))
				require.NoError(t, err)
			}
			if term == 10 {
				sizeAtTen = len(withoutDigits(seen.Object))
			}
		}
		assert.EqualValues(t, 999, seen.Transitions)
		assert.LessOrEqual(t, len(withoutDigits(seen.Object)), sizeAtTen)
	})
}

// withoutDigits leaves out what counters, in decimal or hexadecimal, add to an object.
func withoutDigits(data []byte) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("0123456789abcdef", r) {
			return -1
		}
		return r
	}, string(data))
}
