//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// unhurried keeps a loaded machine from passing for a dead store or holder.
const unhurried = " --timeout 1m --observe 1m "

func (s *shell) status(flags string) []statusRow {
	s.t.Helper()
	var table statusTable
	require.NoError(s.t, json.Unmarshal([]byte(s.run(0, "status -o json"+unhurried+flags).stdout.String()), &table))
	return table.Rows
}

func (s *shop) plantConfigMap(holder string, seconds int, renewed time.Time) {
	record := fmt.Sprintf(`{"holderIdentity":%q,"leaseDurationSeconds":%d,"acquireTime":"2020-01-01T00:00:00Z","renewTime":%q,"leaderTransitions":3}`,
		holder, seconds, renewed.UTC().Format(time.RFC3339))
	configMap := object{"metadata": object{"name": "billing", "annotations": object{"control-plane.alpha.kubernetes.io/leader": record}}}
	if server.Do(http.MethodPatch, testenv.Path("configmaps", s.namespace, "billing"), configMap, nil) != nil {
		s.do(http.MethodPost, "configmaps", "", configMap, nil)
	}
}

// renewConfigMapDuring stands in for client-go until p exits.
func (s *shop) renewConfigMapDuring(p *process, holder string) {
	for renewed := time.Now(); !p.Exited(); renewed = renewed.Add(time.Second) {
		s.plantConfigMap(holder, 600, renewed)
		time.Sleep(300 * time.Millisecond)
	}
}

func TestStatusOnlyReadsAndSeesRenewals(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	assert.Equal(t, "absent", s.status(billing)[0].State)
	leader := s.lead("a", billing)
	token := leader.says(`token=(\d+)`)[0]

	link, err := relay.NewKube(server.Admin())
	require.NoError(t, err)
	defer link.Close()
	assert.Regexp(t, `lease/`+s.namespace+`/billing +held +a +`+token+` +\d+s +0 +yes\nWatched`,
		s.as(link.Config(server.Admin())).run(0, "status"+unhurried+billing).String())
	for verb := range link.Counts() {
		assert.Contains(t, []string{"get", "watch"}, verb)
	}

	row := s.as(s.user(testenv.Rules{"leases": {"get"}}).Config()).status(billing)[0]
	assert.True(t, row.Renewing, "without watch")
	assert.Equal(t, token, strconv.FormatUint(row.Token, 10))

	leader.Stop(patience)
	assert.Equal(t, "released", s.status(billing)[0].State)
}

func TestStatusOfClientGoRecords(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.plantLease("dead_1234", 1)
	s.plantConfigMap("alive_5678", 600, time.Time{})
	p := s.admin().start("status --lock configmap/billing" + unhurried + billing)
	s.renewConfigMapDuring(p, "alive_5678")
	p.exits(0)
	assert.Regexp(t, `configmap/\S+ +held +alive_5678 +- +\d+y\w* +3 +yes\nlease/\S+ +held +dead_1234 +- +\d+y\w* +7 +no, stale\n`, p.String())
	assert.Equal(t, survey.Unseen, s.admin().status("--lock configmap/billing --observe 100ms")[0].Pulse)
}

func TestStatusWatchFollowsAHandoverAndAnOutage(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	link, err := relay.NewTCP(server.Addr)
	require.NoError(t, err)
	defer link.Close()
	watch := s.as(testenv.Via(s.config, link.Addr())).start("status --watch --timeout 1m" + billing)
	watch.says("absent")
	a := s.lead("a", billing)
	watch.says("held +a .* yes")
	a.Stop(patience)
	watch.says("released")
	link.Refuse()
	link.Reset()
	watch.says("Can't read")
	s.lead("b", billing)
	link.Heal()
	watch.says("held +b .* yes")
	assert.Equal(t, 2, strings.Count(watch.String(), " yes"), "a renewal is no news")
	watch.signal(syscall.SIGINT)
	watch.exits(0)
}

func TestRecordCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	const holder = "evil\x1b[2J\u009b0m\x7f\u202e\r\n\tlease/forged"
	s.plantLease(holder, 600)
	standby := s.start("run --log-json" + billing)
	standby.says("standing by")
	plain := s.start("run" + billing)
	plain.says("standing by")
	for _, p := range []*process{
		standby, plain,
		s.admin().run(0, "status --timeout 1m --observe 0 -n "+s.namespace), s.admin().run(0, "doctor --timeout 1m --observe 0 -n "+s.namespace),
		s.run(0, "status --timeout 1m --observe 0"+billing), s.run(0, "status --timeout 1m --observe 0 -o json"+billing),
		s.run(0, "doctor --timeout 1m --observe 0"+billing), s.run(0, "doctor --timeout 1m --observe 0 -o json"+billing),
	} {
		assert.Contains(t, p.String(), "evil")
		assert.NotRegexp(t, "[\x1b\u009b\x7f\u202e\r\t]", p.String())
	}
	assert.Equal(t, holder, s.status("--observe 0" + billing)[0].Holder, "JSON keeps it whole")
}

func TestUnreachableStore(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for cause, fault := range map[string]func(*relay.TCP){"no answer within 500ms": (*relay.TCP).Cut, "refused|reset|EOF|broken pipe|no answer": (*relay.TCP).Refuse} {
		link, err := relay.NewTCP(server.Addr)
		require.NoError(t, err)
		defer link.Close()
		fault(link)
		for _, command := range []string{"status", "status --watch", "doctor"} {
			for _, lock := range []string{billing, " --lock etcd/billing --endpoints " + link.Addr()} {
				assert.Regexp(t, cause, s.as(testenv.Via(s.config, link.Addr())).run(exitFault, command+" --timeout 500ms"+lock).String())
			}
		}
	}
}

func TestOddRecordGetsAShortValidAnswer(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	huge := strings.Repeat("x", 1<<20)
	s.plantLease(huge, 600)
	record := `{"holderIdentity":"a","leaseDurationSeconds":600,"acquireTime":"9999-12-31T23:59:59-23:00","renewTime":"0000-01-01T00:00:00+23:00"}`
	s.do(http.MethodPost, "configmaps", "", object{"metadata": object{"name": "billing", "annotations": object{"control-plane.alpha.kubernetes.io/leader": record}}}, nil)
	for _, command := range []string{"status", "status -o json", patientDoctor, patientDoctor + "-o json"} {
		answer := s.admin().run(0, command+" --timeout 1m --observe 0"+oldBilling+billing).stdout.String()
		assert.Less(t, len(answer), 10_000, command)
		assert.Equal(t, strings.HasSuffix(command, "json"), json.Valid([]byte(answer)), command)
	}

	s.do(http.MethodPatch, "leases", "billing", object{"spec": object{"holderIdentity": "a", "acquireTime": "9999-01-01T00:00:00.000000Z"}}, nil)
	assert.Regexp(t, `held +a +- +- +7`, s.run(0, "status --timeout 1m --observe 0"+billing).String(), "a time far ahead gives no age")
}
