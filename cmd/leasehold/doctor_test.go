//go:build linux

package main

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

const (
	oldBilling = " --lock configmap/billing "
	// patientDoctor finds no latency too long.
	patientDoctor = "doctor --leader-election-lease-duration 10m" + unhurried
	// soonStale shortens its wait for a dead holder.
	soonStale = " --leader-election-lease-duration 8s "
)

func (s *shell) doctor(status int, flags string) string {
	s.t.Helper()
	report := s.run(status, patientDoctor+flags).stdout.String()
	problems := strings.Count(report, "\n  FAULT ") + strings.Count(report, "\n  advice ")
	assert.Equal(s.t, problems, strings.Count(report, " fix: "), "each has its fix")
	return report
}

func TestDoctorPassesTheExampleRoleAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	assert.Contains(t, s.admin().doctor(0, billing+"--as "+s.account), "Faults: 0. Advice: 1.", "only that nobody holds it")
	report := s.doctor(0, billing)
	assert.Contains(t, report, "accepted as "+s.account)
	assert.Regexp(t, "ok +namespace", report)
	assert.Regexp(t, "advice +other kind +could not look", report)
	assert.Zero(t, s.lease())

	s.plantLease("dead", 1)
	before := s.lease()
	assert.Regexp(t, "advice +holder +dead is a stale holder", s.doctor(0, billing+soonStale))
	assert.Equal(t, before, s.lease())
}

func TestDoctorNamesEachMissingVerbWithARoleThatCuresIt(t *testing.T) {
	t.Parallel()
	for verb, status := range map[string]int{"get": 1, "create": 1, "update": 1, "patch": 0, "watch": 0} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			user := s.user(testenv.Rules{"leases": slices.DeleteFunc(slices.Clone(testenv.AllVerbs), func(v string) bool { return v == verb })})
			report := s.admin().doctor(status, billing+"--as "+user.Name)
			assert.Contains(t, report, "may not "+verb+" leases in namespace "+s.namespace)
			assert.Equal(t, 1, strings.Count(report, "permissions  may not "))
			assert.NotRegexp(t, "FAULT +admission", report)
			assert.Equal(t, verb == "watch", strings.Contains(report, "the first leader of a new lock waits 10m0s"))

			_, manifest, _ := strings.Cut(report, "\n---\n")
			s.apply(manifest)
			s.awaitAllowed(user.Name, verb)
			assert.Regexp(t, "ok +permissions", s.as(user.Config()).doctor(0, billing))
		})
	}
}

func TestDoctorOnARoleForTheOldLockOnly(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	report := s.as(s.user(testenv.Rules{"configmaps": testenv.AllVerbs}).Config()).doctor(1, oldBilling+billing)
	assert.Contains(t, report, "may not update leases")
	assert.NotContains(t, report, "configmaps in namespace")
}

func TestDoctorOnCredentials(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	config := server.Admin()
	config.BearerToken = secret
	report := s.as(config).doctor(1, billing)
	assert.Regexp(t, "FAULT +credentials .*401", report)
	assert.NotContains(t, report, secret)
	assert.Regexp(t, "FAULT +credentials .*impersonate", s.doctor(1, billing+"--as somebody"))

	stranger, err := testenv.NewCA(s.dir)
	require.NoError(t, err)
	config.CAFile = stranger.File
	assert.Regexp(t, "FAULT +connection .*certificate", s.as(config).doctor(1, billing))
}

func TestDoctorOnAMissingNamespace(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	const missing = "FAULT +namespace +nowhere does not exist\n +fix: kubectl create namespace nowhere"
	assert.Regexp(t, missing, s.admin().doctor(1, "-n nowhere"+billing))

	// An account that may hold Leases anywhere, but not read namespaces.
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	metadata := object{"name": s.namespace}
	require.NoError(t, server.Do(http.MethodPost, rbac+"clusterroles", object{"metadata": metadata, "rules": []object{
		{"apiGroups": []string{"coordination.k8s.io"}, "resources": []string{"leases"}, "verbs": []string{"*"}},
	}}, nil))
	require.NoError(t, server.Do(http.MethodPost, rbac+"clusterrolebindings", object{
		"metadata": metadata, "roleRef": object{"kind": "ClusterRole", "name": s.namespace}, "subjects": []object{{"kind": "User", "name": s.account}},
	}, nil))
	s.awaitAllowed(s.account, "delete")
	assert.Regexp(t, missing, s.doctor(1, "--lock lease/nowhere/billing"))
}

func TestDoctorOnLatency(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	link, err := relay.NewKube(server.Admin())
	require.NoError(t, err)
	defer link.Close()
	link.SetHook(func(relay.Request) relay.Fault { return relay.Fault{Delay: 300 * time.Millisecond} })
	slow := s.as(link.Config(s.config))
	assert.Regexp(t, "FAULT +latency", slow.doctor(1, billing+"--leader-election-lease-duration 300ms"))
	assert.Regexp(t, "ok +latency", slow.doctor(0, billing))
	const stretching = billing + "--leader-election-lease-duration 300ms --leader-election-max-lease-duration "
	assert.Regexp(t, "FAULT +latency.*\n.*--leader-election-max-lease-duration", slow.doctor(1, stretching+"400ms"))
	assert.Regexp(t, "ok +latency", slow.doctor(0, stretching+"2m"))
}

func TestDoctorOnTheOtherKindOfTheSameName(t *testing.T) {
	t.Parallel()
	for name, locks := range map[string][2]string{"old holder": {oldBilling, billing}, "new holder": {billing, oldBilling}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t).admin()
			s.lead("a", locks[0])
			assert.Regexp(t, "FAULT +other kind +a holds .*\n.*--lock configmap/.* --lock lease/", s.doctor(1, locks[1]))
			assert.Regexp(t, "advice +agreement +a holds", s.doctor(0, oldBilling+billing))
			s.lead("b", locks[1])
			assert.Regexp(t, "FAULT +other kind .*there are two leaders", s.doctor(1, locks[1]))
			assert.Regexp(t, "FAULT +agreement .*there are two leaders", s.doctor(1, oldBilling+billing))
		})
	}
	t.Run("holder of both", func(t *testing.T) {
		t.Parallel()
		s := newShop(t).admin()
		s.lead("a", oldBilling+billing)
		for _, locks := range []string{oldBilling, billing, oldBilling + billing} {
			assert.Contains(t, s.doctor(0, locks), "Faults: 0. Advice: 0.")
		}
	})
	t.Run("leftover", func(t *testing.T) {
		t.Parallel()
		s := newShop(t)
		s.plantConfigMap("retired", 1, time.Now())
		s.lead("a", billing)
		assert.Regexp(t, "ok +holder(?s:.*)ok +other kind .*only has an old record", s.admin().doctor(0, billing+soonStale))
	})
	t.Run("client-go rolled back under the same name", func(t *testing.T) {
		t.Parallel()
		s := newShop(t)
		s.plantLease("billing-0", 1)
		s.plantConfigMap("billing-0", 600, time.Time{})
		p := s.admin().start(patientDoctor + billing + soonStale + "--as " + s.account)
		s.renewConfigMapDuring(p, "billing-0")
		p.exits(1)
		assert.Regexp(t, "FAULT +other kind", p.String())
	})
}

func TestDoctorSaysFirstWhoLeadsOrWhyNobodyDoes(t *testing.T) {
	t.Parallel()
	s := newShop(t).admin()
	leader := s.lead("a", billing)
	assert.Regexp(t, `^a leads\.\n`, s.doctor(0, billing))
	assert.Regexp(t, `^Nobody leads: lease/\S+/biling has no record.*\n(?s:.*)advice +holder .*\n.*check the name`, s.doctor(0, "--lock lease/biling"))
	assert.Regexp(t, `^a holds only a part: configmap/\S+ has no record`, s.doctor(0, oldBilling+billing))

	leader.Stop(patience)
	assert.Regexp(t, `^Nobody leads: lease/\S+ was released, and nobody took it`, s.doctor(0, billing+"--observe 100ms"))
	assert.Regexp(t, `^\{"summary":"Nobody leads: `, s.run(0, patientDoctor+billing+"--observe 0 -o json").stdout.String())
}

func TestDoctorSaysFirstThatAHolderIsQuiet(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.plantLease("dead", 1)
	assert.Regexp(t, `^Nobody leads: lease/\S+ has a stale holder, dead`, s.doctor(0, billing+soonStale))
	s.plantConfigMap("quiet", 600, time.Now())
	assert.Regexp(t, `^Nobody was seen to lead: configmap/\S+ is held by quiet`, s.admin().doctor(0, oldBilling+"--observe 0"))
}

func TestDoctorWaitsForTheSuccessorOfARelease(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.lead("a", billing).Stop(patience)
	p := s.start(patientDoctor + billing + "--leader-election-retry-period 1m")
	p.says("Watching")
	s.lead("b", billing)
	p.exits(0)
	assert.Regexp(t, `^b leads\.`, p.stdout.String())
}

func TestTwoHoldersAreShownWithWhatWasAssumed(t *testing.T) {
	t.Parallel()
	s := newShop(t).admin()
	s.lead("a", billing)
	s.lead("b", "--lock lease/shipping")
	const both = billing + "--lock lease/shipping"
	const seen = `a holds lease/\S+/billing and b holds lease/\S+/shipping; if these locks are one election, there are two leaders`
	assert.Regexp(t, "^"+seen+"(?s:.*)FAULT +agreement +"+seen+"\n.*if they are unrelated", s.doctor(1, both))
	assert.Regexp(t, "\nWarning: "+seen, s.run(0, "status"+unhurried+both).stdout.String())
	assert.Regexp(t, `"warning":"`+seen, s.run(0, "status -o json"+unhurried+both).stdout.String())
	assert.Contains(t, s.run(0, "status --timeout 1m --observe 0"+both).stdout.String(), "there may be two leaders")
	s.start("status --watch" + unhurried + both).says("Warning: " + seen)
}

func TestLeaderForLifeIsNamed(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.do(http.MethodPost, "configmaps", "", object{"metadata": object{"name": "billing", "ownerReferences": []object{
		{"apiVersion": "v1", "kind": "Pod", "name": "operator-0", "uid": "5f3a9c1e"},
	}}}, nil)
	admin := s.admin()
	assert.Regexp(t, `held +pod/operator-0 +- +- +- +for life\n`, admin.run(0, "status"+unhurried+oldBilling).String())
	assert.Regexp(t, `^pod/operator-0 leads\.(?s:.*)advice +holder +pod/operator-0 holds it for life`, admin.doctor(0, oldBilling))
	assert.Regexp(t, `FAULT +other kind +pod/operator-0 holds configmap/`, admin.doctor(1, billing))
}
