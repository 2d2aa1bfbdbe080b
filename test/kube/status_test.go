package kube_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

func watchOnce(ctx context.Context, conn driver.Conn) (first *driver.Observation, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = conn.(driver.Watcher).Watch(ctx, func(seen driver.Observation) { first = &seen; cancel() })
	return first, err
}

// assertPlain requires an error that keeps its message and poses as nothing that the contract names.
func assertPlain(t *testing.T, err error, message string) {
	t.Helper()
	require.ErrorContains(t, err, message)
	assert.NotErrorIs(t, err, driver.ErrConflict)
	_, denied := errors.AsType[*driver.DeniedError](err)
	assert.False(t, denied, "poses as a missing permission: %v", err)
}

func TestMissingVerbIsNamed(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p, holder := isolatedPlace(t, kind), newClaim()
		basis := holder.acquire(t, p.dial(server.Admin()))
		conn := p.dial(p.user(nil).Config())

		errs := map[string]error{}
		_, errs["get"] = conn.Get(t.Context())
		_, errs["create"] = conn.Acquire(t.Context(), driver.Observation{}, holder.write(false))
		_, errs["update"] = conn.Renew(t.Context(), basis, holder.write(false))
		_, errs["patch"] = conn.Renew(t.Context(), basis, holder.write(true))
		_, errs["watch"] = watchOnce(t.Context(), conn)
		for verb, err := range errs {
			denied, ok := errors.AsType[*driver.DeniedError](err)
			require.True(t, ok, "%s: %v", verb, err)
			assert.Equal(t, &driver.DeniedError{
				Verb: verb, Resource: kube.Resource(kind), Namespace: p.namespace, Optional: verb == "patch" || verb == "watch", Err: denied.Err,
			}, denied)
		}
	})
}

func TestRoleWithResourceNamesAllowsTheWatch(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p := isolatedPlace(t, kind)
		conn := p.dial(p.user(rules(testenv.AllVerbs), p.name).Config())
		held := newClaim().acquire(t, conn)
		first, err := watchOnce(t.Context(), conn)
		require.NotNil(t, first, "%v", err)
		assert.Equal(t, held.Record, first.Record)
	})
}

func TestWatchReportsDeletionWithTheLastToken(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p := newPlace(t, kind)
		conn := p.dial(full.Config())
		held := newClaim().acquire(t, conn)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		var last driver.Observation
		_ = conn.(driver.Watcher).Watch(ctx, func(seen driver.Observation) {
			if last = seen; seen.State == driver.Held {
				require.NoError(t, p.delete())
			} else {
				cancel()
			}
		})
		assert.Greater(t, last.Revision, held.Revision)
		assert.Equal(t, driver.Observation{Record: driver.Record{State: driver.Absent, Token: held.Token}, Revision: last.Revision}, last)
	})
}

func TestOtherRefusalsKeepTheirMessage(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		t.Run("terminating namespace", func(t *testing.T) {
			p := isolatedPlace(t, kind)
			require.NoError(t, server.Do(http.MethodDelete, "/api/v1/namespaces/"+p.namespace, nil, nil))
			var err error
			// Admission learns of namespaces through a watch.
			for conn := p.dial(server.Admin()); err == nil; {
				if _, err = newClaim().tryAcquire(t, conn); err == nil {
					require.NoError(t, p.delete())
				}
			}
			assertPlain(t, err, "being terminated")
		})
		t.Run("validation", func(t *testing.T) {
			p, holder := newPlace(t, kind), newClaim()
			conn := p.dial(full.Config())
			holder.acquire(t, conn)
			// A longer Seq then takes the annotations past their limit.
			room := 256<<10 - len("filler")
			for key, value := range p.read()["metadata"].(object)["annotations"].(object) {
				room -= len(key) + len(value.(string))
			}
			require.NoError(t, p.annotate(object{"filler": strings.Repeat("x", room)}))
			basis := get(t, conn)
			for _, overlap := range []bool{false, true} {
				w := holder.write(overlap)
				w.Seq = 1 << 60
				_, err := conn.Renew(t.Context(), basis, w)
				assertPlain(t, err, "metadata.annotations: Too long")
			}
		})
		t.Run("webhook", func(t *testing.T) {
			p, holder := isolatedPlace(t, kind), newClaim()
			conn := p.dial(server.Admin())
			holder.acquire(t, conn)
			hook := p.startWebhook()
			basis := get(t, conn)
			for _, code := range []int32{http.StatusForbidden, http.StatusConflict, http.StatusUnprocessableEntity} {
				hook.refuseWith.Store(code)
				for _, overlap := range []bool{false, true} {
					_, err := conn.Renew(t.Context(), basis, holder.write(overlap))
					assertPlain(t, err, webhookMessage)
				}
			}
		})
		t.Run("impersonation", func(t *testing.T) {
			config := full.Config()
			config.Impersonate.UserName = "somebody"
			_, err := newPlace(t, kind).dial(config).Get(t.Context())
			assertPlain(t, err, "cannot impersonate")
		})
	})
}

func TestQuotaIsNoMissingVerb(t *testing.T) {
	t.Parallel()
	p := isolatedPlace(t, kuberecord.ConfigMap)
	none := object{"configmaps": "0"}
	require.NoError(t, server.Do(http.MethodPost, testenv.Path("resourcequotas", p.namespace, ""),
		object{"metadata": object{"name": "none"}, "spec": object{"hard": none}}, nil))
	require.NoError(t, server.Do(http.MethodPatch, testenv.Path("resourcequotas", p.namespace, "none")+"/status",
		object{"status": object{"hard": none, "used": none}}, nil))
	conn := p.dial(server.Admin())
	var err error
	// Admission learns of quotas through a watch.
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err = newClaim().tryAcquire(t, conn); err == nil {
			require.NoError(t, p.delete())
		} else if strings.Contains(err.Error(), "exceeded") {
			break
		}
	}
	assertPlain(t, err, "exceeded quota")
}

func TestThrottledRequestIsSentOnce(t *testing.T) {
	t.Parallel()
	proxy := kubeRelay(t)
	proxy.SetHook(func(relay.Request) relay.Fault {
		return relay.Fault{Status: http.StatusTooManyRequests, RetryAfter: 8 * time.Second}
	})
	_, err := newPlace(t, kuberecord.Lease).dial(proxy.Config(full.Config())).Get(t.Context())
	throttled, ok := errors.AsType[*driver.ThrottledError](err)
	require.True(t, ok, "%v", err)
	assert.Equal(t, 8*time.Second, throttled.RetryAfter)
	assert.Equal(t, map[string]int{"get": 1}, proxy.Counts())
}

// impostor dials a server that gives one answer to everything.
func impostor(t *testing.T, code int, body string) driver.Conn {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(s.Close)
	return newPlace(t, kuberecord.Lease).dial(&rest.Config{Host: s.URL})
}

func TestStrangeReplyIsNeverAFreeLock(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code          int
		body, message string
	}{
		{404, "404 page not found", "page not found"},
		{404, `{"kind":"Status","message":"the server could not find the requested resource","details":{}}`, "could not find"},
		{200, "{}", "expected a Lease"},
		{200, "<html>Sign in</html>", "Sign in"},
		{200, strings.Repeat(" ", 17<<20), "longer than"},
		{302, "", "302 Found"},
		{502, "null", "502 Bad Gateway"},
	} {
		_, err := impostor(t, c.code, c.body).Get(t.Context())
		assertPlain(t, err, c.message)
	}
}

func TestEndsOfAWatch(t *testing.T) {
	t.Parallel()
	const failure = `{"type":"ERROR","object":{"kind":"Status","code":%d,"message":"no luck"}}`
	for stream, message := range map[string]string{
		"": "", `{"type":"BOOKMARK","object":{}}`: "", fmt.Sprintf(failure, 410): "",
		fmt.Sprintf(failure, 500):       "no luck",
		`{"type":"ADDED","obj`:          "unexpected EOF",
		`{"type":"DELETED","object":7}`: "expected a Lease",
	} {
		first, err := watchOnce(t.Context(), impostor(t, http.StatusOK, stream))
		assert.Nil(t, first, stream)
		if message == "" {
			assert.NoError(t, err, stream)
		} else {
			assertPlain(t, err, message)
		}
	}
}
