//go:build linux

package main

import (
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

const billing = " --lock lease/billing "

func (s *shell) candidate(identity, flags, manner string) *process {
	return s.start("run"+billing+flags+" --identity "+identity+" --", append([]string{script}, strings.Fields(manner)...)...)
}

// pair is a leader a at work, and b standing by.
func (s *shop) pair(flags, manner string) (a, b *process) {
	a = s.candidate("a", flags, manner)
	s.noted("a working")
	b = s.candidate("b", flags, "obey")
	b.says("standing by.*holder=a")
	return a, b
}

func (s *shell) handedOver() {
	s.t.Helper()
	tokens := s.noted(`(?s)a working token=(\d+).*b working token=(\d+)`)
	assert.Less(s.t, tokens[0], tokens[1])
	assert.NotContains(s.t, s.journal(), "OVERLAP")
}

func (s *shell) guardian() int {
	pid, err := strconv.Atoi(s.noted(`guardian=(\d+)`)[0])
	require.NoError(s.t, err)
	return pid
}

func TestScriptNoticesTwoAtWork(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.candidate("a", endless, "obey")
	s.noted("a working")
	assert.False(t, s.idle())
	s.admin().start("run --lock lease/other --identity b --", script, "obey")
	s.noted("b OVERLAP")
}

func TestCommandGetsItsStreamsAndGivesItsStatus(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	extra, err := os.Open(s.write("extra", "third\n"))
	require.NoError(t, err)
	defer extra.Close()
	cmd := s.with("LEASEHOLD_TOKEN=outer").command("run --identity 請求_0"+billing+"-- sh -c",
		`cat; cat <&3; echo "$0|$LEASEHOLD_IDENTITY|$LEASEHOLD_TOKEN"; echo complaint >&2; exit 3`, "two  words;--lock")
	cmd.Stdin, cmd.ExtraFiles = strings.NewReader("input\n"), []*os.File{extra}
	p := s.launch(cmd)
	p.exits(3)
	token := p.says(`leading.* token=(\d+)`)[0]
	assert.Equal(t, "input\nthird\ntwo  words;--lock|請求_0|"+token+"\n", p.stdout.String())
	assert.Contains(t, p.stderr.String(), "complaint")
	assert.Empty(t, s.lease().Spec.HolderIdentity, "released")

	s.run(0, "run"+billing+"-- true")
	s.run(128+9, "run"+billing+"-- sh -c", "kill -9 $$")
}

func TestShutdownRenewsUntilEveryProcessIsGone(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	a, b := s.pair(endless, "drain escape")
	a.signal(syscall.SIGTERM)
	s.noted("(?s)a draining.*a draining")
	for range 2 {
		before := s.lease()
		require.Eventually(t, func() bool { return s.lease() != before }, patience, tick)
	}
	assert.Regexp(t, "^a_", s.lease().Spec.HolderIdentity)

	s.write("drained", "")
	a.exits(128 + 15)
	s.handedOver()
	assert.Regexp(t, "a draining\na draining\na drained\na drained\nb working", s.journal())
	b.signal(syscall.SIGINT)
	b.exits(128 + 2)
	assert.True(t, s.idle(), "children that a shell made deaf to SIGINT are stopped too")
}

func TestHangUpReachesTheCommandAndSparesAStandby(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	a, b := s.pair(endless, "obey")
	a.signal(syscall.SIGHUP)
	b.signal(syscall.SIGHUP)
	s.noted("a reloading")
	a.signal(syscall.SIGTERM)
	s.handedOver()
}

func TestStandbyStopsWithoutRunningTheCommand(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	_, b := s.pair(endless, "obey")
	b.signal(syscall.SIGTERM)
	b.exits(0)
	late := s.candidate("c", "--timeout 1s", "obey")
	late.exits(exitGaveUp)
	assert.Contains(t, late.String(), "gave up waiting")
	assert.NotRegexp(t, "(?m)^[bc] ", s.journal())
}

func TestTimeoutDoesNotBoundTheCommand(t *testing.T) {
	t.Parallel()
	newShop(t).run(0, "run --timeout 8s"+billing+"-- sleep 8")
}

func TestProcessesLeftBehindAreStoppedBeforeTheRelease(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.run(4, "run"+billing+"-- sh -c", "exec 9>working; flock 9; sleep 600 & setsid sleep 600 & exit 4")
	assert.True(t, s.idle())
}

func TestCutOffLeaderKillsItsCommandInTime(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	link, err := relay.NewTCP(server.Addr)
	require.NoError(t, err)
	defer link.Close()
	a := s.as(testenv.Via(s.config, link.Addr())).candidate("a", brief, "stubborn escape")
	s.noted("a working")
	s.candidate("b", brief, "obey")
	link.Cut()
	a.exits(exitLost)
	s.handedOver()
	assert.Contains(t, s.journal(), "a ignoring")
	assert.Contains(t, a.String(), "sent SIGKILL")
}

func TestPausedLeadersCommandIsStoppedInTime(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	a, _ := s.pair(brief, "stubborn escape")
	require.NoError(t, a.Pause())
	s.handedOver()
	assert.Contains(t, s.journal(), "a ignoring")
	require.NoError(t, a.Resume())
	a.exits(exitLost)
}

func TestRestartCampaignsAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	a := s.candidate("a", brief+" --restart", "obey")
	s.noted("a working")
	s.do(http.MethodDelete, "leases", "billing", nil, nil)
	tokens := s.noted(`(?s)working token=(\d+).*working token=(\d+)`)
	assert.Less(t, tokens[0], tokens[1])
	assert.NotContains(t, s.journal(), "OVERLAP")
	assert.Contains(t, a.String(), "was deleted")
}

func TestKilledLeaderTakesItsCommandAlong(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	a, _ := s.pair(endless, "stubborn escape")
	a.signal(syscall.SIGKILL)
	s.handedOver()
}

// killBoth leaves the candidate no chance to notice its guardian's death.
func (s *shell) killBoth(candidate *process) {
	require.NoError(s.t, candidate.Pause())
	require.NoError(s.t, syscall.Kill(s.guardian(), syscall.SIGKILL))
	candidate.signal(syscall.SIGKILL)
}

func TestNoInstantTakeoverWhenNobodyKnowsThatTheCommandIsGone(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	// bash, as other shells can't close descriptors above 9.
	const escape = `for fd in /proc/$$/fd/*; do eval "exec ${fd##*/}>&-"; done; echo "escaped=$$" >>journal; exec sleep 600`
	a := s.start("run "+endless+billing+"-- sh -c", `echo "guardian=$PPID" >>journal; setsid bash -c "$0" & wait`, escape)
	escaped, err := strconv.Atoi(s.noted(`escaped=(\d+)`)[0])
	require.NoError(t, err)
	defer func() { _ = syscall.Kill(escaped, syscall.SIGKILL) }()
	s.killBoth(a)
	a.exits(-1)

	b := s.candidate("b", endless, "obey")
	b.says("standing by")
	assert.Never(t, func() bool { return strings.Contains(b.String(), "acquired") }, time.Second, tick)
}

func TestCommandDiesWithLeaderAndGuardianKilledTogether(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	a := s.candidate("a", endless, "stubborn")
	s.noted("a working")
	s.killBoth(a)
	require.Eventually(t, s.idle, patience, tick)
}

func TestKilledGuardianIsAFailureThatLeavesNoProcessBehind(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	a, _ := s.pair(endless, "stubborn escape")
	escaped, err := strconv.Atoi(s.noted(`escaped=(\d+)`)[0])
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			_ = syscall.Kill(-escaped, syscall.SIGKILL)
		}
	})
	require.NoError(t, syscall.Kill(s.guardian(), syscall.SIGKILL))
	a.exits(exitRunFailed)
	assert.Contains(t, a.String(), "guardian died")
	s.handedOver()
}

func TestScriptThatCannotStartGivesTheLockBack(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	require.NoError(t, s.program("sh", "-c", `printf '#!/bin/sh\r\ntrue\r\n' >dos.sh; chmod +x dos.sh`).Run())
	assert.Contains(t, s.run(exitRunFailed, "run"+billing+"-- ./dos.sh").String(), "carriage return")
	assert.Empty(t, s.lease().Spec.HolderIdentity)
}

func TestTimingsComeFromFlagsThenVariables(t *testing.T) {
	t.Parallel()
	s := newShop(t).with("LEADER_ELECTION_LEASE_DURATION=60s", "LEADER_ELECTION_RETRY_PERIOD=junk")
	assert.Contains(t, s.run(0, "run --leader-election-retry-period 1s"+billing+"-- true").String(), "lease_duration=1m0s renew_deadline=40s retry_period=1s")
	assert.Empty(t, s.run(0, "run --leader-election-retry-period 1s --log-level error"+billing+"-- true").String())
}

func TestRestartSurvivesAKillThatComesJustAfterTheOverrun(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	link, err := relay.NewTCP(server.Addr)
	require.NoError(t, err)
	defer link.Close()
	a := s.as(testenv.Via(s.config, link.Addr())).candidate("a", brief+" --restart", "stubborn")
	s.noted("a working")
	// A paused guardian makes the kill late for certain.
	guardian := s.guardian()
	require.NoError(t, syscall.Kill(guardian, syscall.SIGSTOP))
	link.Cut()
	a.says("still running after its term")
	require.NoError(t, syscall.Kill(guardian, syscall.SIGCONT))
	link.Heal()
	s.noted("(?s)a working.*a working")
	assert.NotContains(t, s.journal(), "OVERLAP")
}
