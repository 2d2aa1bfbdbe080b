//go:build linux

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const listen = " --listen 127.0.0.1:0 "

// answers waits for a path of --listen to give a code, and returns the body.
func (p *process) answers(path string, code int) string {
	p.t.Helper()
	address := p.says(`address"?[=:]"?([\d.:]+)`)[0]
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(tick) {
		if got, body := get(p.t, address, path); got == code {
			return body
		}
	}
	require.FailNow(p.t, "no such answer", "%s never gives %d", path, code)
	return ""
}

func get(t testing.TB, address, path string) (int, string) {
	response, err := http.Get("http://" + address + path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestSidecar(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	expect := func(p *process, path string, code int, text string) {
		t.Helper()
		got, body := get(t, p.says(`"address":"([^"]+)"`)[0], path)
		assert.Equal(t, code, got, path)
		assert.Contains(t, body, text, path)
	}
	const flags = billing + "--listen 127.0.0.1:0 --log-json"
	a := s.start("run --identity a " + narrow + flags)
	a.says("acquired the lock")
	b := s.start("run --identity b " + endless + flags)
	b.says("standing by")
	expect(a, "/leader", http.StatusOK, "token")
	expect(a, "/metrics", http.StatusOK, `leader_election_master_status{name="billing"} 1`)
	expect(b, "/leader", http.StatusServiceUnavailable, "held by a")
	expect(b, "/healthz", http.StatusOK, "ok")
	expect(b, "/status", http.StatusOK, `"leader":"a"`)
	expect(b, "/metrics", http.StatusOK, `leader_election_master_status{name="billing"} 0`)

	a.signal(syscall.SIGTERM)
	a.exits(0)
	b.says("acquired the lock")
	expect(b, "/leader", http.StatusOK, "token")
	for line := range strings.Lines(a.String()) {
		assert.True(t, json.Valid([]byte(line)), line)
	}

	s.do(http.MethodDelete, "leases", "billing", nil, nil)
	b.says("lost the lock")
	expect(b, "/leader", http.StatusServiceUnavailable, "not leading")
}

func TestStoppedSidecarSaysNoAndKeepsTheLockForTheStopMargin(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	a := s.lead("a", billing+listen) // Its margin is minutes.
	a.signal(syscall.SIGTERM)
	assert.Contains(t, a.answers("/leader", http.StatusServiceUnavailable), "shutting down")
	for range 2 {
		before := s.lease()
		require.Eventually(t, func() bool { return s.lease() != before }, patience, tick)
		require.Regexp(t, "^a_", s.lease().Spec.HolderIdentity)
	}

	standby := s.start("run " + endless + billing + listen)
	standby.says("standing by")
	standby.signal(syscall.SIGTERM)
	standby.exits(0)
}

func TestKilledSidecarIsWaitedOut(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.lead("a", billing+listen).Kill()
	b := s.start("run " + endless + billing + listen)
	b.says("standing by")
	assert.Never(t, func() bool { return strings.Contains(b.String(), "acquired") }, time.Second, tick)
}
