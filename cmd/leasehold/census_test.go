//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/doctor"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// foreign is a lock as client-go stores it.
type foreign struct {
	resource, name, holder string
	seconds, transitions   int
	labels                 object
	acquired               time.Time
}

func (f foreign) at(renewed time.Time) object {
	const micro = "2006-01-02T15:04:05.000000Z"
	metadata := object{"name": f.name, "labels": f.labels}
	record := object{
		"holderIdentity": f.holder, "leaseDurationSeconds": f.seconds,
		"acquireTime": f.acquired.UTC().Format(micro), "renewTime": renewed.UTC().Format(micro),
	}
	if f.resource == "leases" {
		record["leaseTransitions"] = f.transitions
		return object{"metadata": metadata, "spec": record}
	}
	record["leaderTransitions"] = f.transitions
	text, _ := json.Marshal(record)
	metadata["annotations"] = object{kuberecord.SpecAnnotation: string(text)}
	return object{"metadata": metadata}
}

func (s *shop) plant(f foreign) { s.do(http.MethodPost, f.resource, "", f.at(time.Now()), nil) }

// keep plants a lock, and renews it to the end of the test, after any changes.
func (s *shop) keep(f foreign, changes ...func(*foreign)) {
	f.seconds = cmp.Or(f.seconds, 600)
	s.plant(f)
	var renewing sync.WaitGroup
	s.t.Cleanup(renewing.Wait)
	renewing.Go(func() {
		for s.t.Context().Err() == nil {
			time.Sleep(500 * time.Millisecond)
			for _, change := range changes {
				change(&f)
			}
			assert.NoError(s.t, server.Do(http.MethodPatch, testenv.Path(f.resource, s.namespace, f.name), f.at(time.Now()), nil))
		}
	})
}

func (s *shop) plantOwned(name string, data object) {
	owner := object{"apiVersion": "v1", "kind": "Pod", "name": "owner-0", "uid": "1"}
	s.do(http.MethodPost, "configmaps", "", object{"metadata": object{"name": name, "ownerReferences": []object{owner}}, "data": data}, nil)
}

func (s *shop) userOf(rules testenv.Rules) *shell {
	user, err := server.User(s.namespace, rules)
	require.NoError(s.t, err)
	return s.as(user.Config())
}

// census returns the rows by their locks, without the namespace.
func (s *shop) census(as *shell, status int, flags string) (map[string]statusRow, statusTable) {
	s.t.Helper()
	var table statusTable
	require.NoError(s.t, json.Unmarshal([]byte(as.run(status, "status -o json --timeout 1m "+flags).stdout.String()), &table))
	rows := map[string]statusRow{}
	for _, row := range table.Rows {
		rows[strings.Replace(row.Lock, "/"+s.namespace+"/", "/", 1)] = row
	}
	return rows, table
}

// shortWait makes a holder stale as soon as its own duration allows.
const shortWait = " --leader-election-lease-duration=1s "

func TestDoctorFindsEachProblemInANamespace(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.keep(foreign{resource: "leases", name: "healthy", holder: "a"})
	s.keep(foreign{resource: "configmaps", name: "both", holder: "a"})
	s.keep(foreign{resource: "leases", name: "both", holder: "a"})
	s.keep(foreign{resource: "configmaps", name: "split", holder: "old"})
	s.keep(foreign{resource: "leases", name: "split", holder: "new"})
	s.keep(foreign{resource: "configmaps", name: "legacy", holder: "a"})
	s.plant(foreign{resource: "leases", name: "dead", holder: "a", seconds: 1})
	s.plant(foreign{resource: "leases", name: "vacant", seconds: 1})
	s.plant(foreign{resource: "configmaps", name: "moved", holder: "old", seconds: 1})
	s.keep(foreign{resource: "leases", name: "moved", holder: "new"})
	s.keep(foreign{resource: "leases", name: "restless", holder: "a", transitions: 40, acquired: time.Now()})
	s.keep(foreign{resource: "leases", name: "settled", holder: "a", transitions: 40, acquired: time.Now().Add(-time.Hour)})
	s.keep(foreign{resource: "leases", name: "tossed", holder: "a"}, func(f *foreign) { f.holder += "a" })
	s.plantOwned("life", nil)
	s.keep(foreign{resource: "leases", name: "life", holder: "owner-0_1234"})
	s.plant(foreign{resource: "leases", name: "wiped", seconds: 15})
	s.plantOwned("settings", object{"key": "value"})
	s.do(http.MethodPost, "configmaps", "", object{"metadata": object{"name": "plain"}}, nil)

	for name, verbs := range map[string][]string{"watching": {"list", "watch"}, "polling": {"list"}} {
		reader := s.userOf(testenv.Rules{"leases": verbs, "configmaps": verbs})
		var report struct {
			Summary  string
			Findings []doctor.Finding
		}
		require.NoError(t, json.Unmarshal([]byte(reader.run(1, "doctor -o json -n "+s.namespace+unhurried+shortWait).stdout.String()), &report))
		var found []string
		for _, f := range report.Findings {
			found = append(found, fmt.Sprint(strings.Replace(f.Lock, s.namespace+"/", "", 1), " ", f.Level, " ", f.Check))
			assert.NotEmpty(t, f.Fix)
		}
		require.Equal(t, []string{
			"configmap/split fault split", "lease/dead advice stale", "configmap/legacy advice upgrade", "configmap/life advice for-life",
			"configmap/moved advice stale", "lease/restless advice flapping", "lease/tossed advice flapping", "lease/vacant advice released",
			"lease/wiped advice blanked",
		}, found, name)
		assert.Equal(t, "Elections in "+s.namespace+": 16. Healthy: 6.", report.Summary)
		assert.Contains(t, report.Findings[4].Fix, "has moved to lease/"+s.namespace+"/moved for good, kubectl delete -n "+s.namespace+" configmap moved")
	}
}

func TestSelectorKeepsSightOfTheOtherHalfOfASplit(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.keep(foreign{resource: "configmaps", name: "split", holder: "old"})
	s.keep(foreign{resource: "leases", name: "split", holder: "new", labels: object{"test": s.namespace}})
	s.keep(foreign{resource: "leases", name: "healthy", holder: "a", labels: object{"test": s.namespace}})
	s.plant(foreign{resource: "leases", name: "undecided", holder: "a", seconds: 600})
	selected := " -A -l test=" + s.namespace

	rows, _ := s.census(s.admin(), 0, "--observe 1m"+selected)
	require.Len(t, rows, 2)
	assert.True(t, rows["lease/healthy"].Renewing)
	assert.NotZero(t, rows["lease/healthy"].LastRenewal)

	assert.Regexp(t, `^LOCK +STATE +HOLDER +AGE +TRANSITIONS +RENEWING +RENEWED +PROBLEMS\nlease/\S+/split +held +new +- +0 +yes +\d+s +split\n`+
		`Elections in all namespaces: 2. Healthy, and not shown: 1. Watched`, s.admin().run(0, "status --unhealthy --timeout 1m"+selected).stdout.String())
	assert.Regexp(t, `FAULT +split +new holds lease/\S+ and old holds configmap/.*two leaders\n +fix: stop one`, s.admin().run(1, "doctor"+unhurried+selected).stdout.String())
}

func TestHeartbeatsAreLeftOutUnlessAskedFor(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	node := foreign{resource: "leases", name: s.namespace, holder: "node", seconds: 40}
	require.NoError(t, server.Do(http.MethodPost, testenv.Path("leases", "kube-node-lease", ""), node.at(time.Now()), nil))
	list := func(flags string) string {
		return s.admin().run(0, "status --timeout 1m --observe 0 "+flags).stdout.String()
	}

	assert.NotRegexp(t, "kube-node-lease|kube-system/apiserver-", list("-A"))
	assert.Regexp(t, "(?s)kube-node-lease/"+s.namespace+".*kube-system/apiserver-", list("-A --heartbeats"))
	assert.Contains(t, list("-n kube-node-lease"), "kube-node-lease/"+s.namespace)
}

func TestMissingRightsGiveAPartialAnswer(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.plantLease("a", 600)
	s.keep(foreign{resource: "configmaps", name: "unsure", holder: "a"})

	rows, table := s.census(s.userOf(testenv.Rules{"leases": {"list"}}), 1, "-A --observe 0")
	assert.Len(t, rows, 1)
	assert.Equal(t, "a", rows["lease/billing"].Holder)
	assert.Empty(t, rows["lease/billing"].Problems, "it was not watched")
	require.Len(t, table.Missing, 2)
	assert.Equal(t, "may not list ConfigMaps in all namespaces", table.Missing[0].Text)
	assert.Equal(t, "may not list Leases in all namespaces, so only those in "+s.namespace+" were looked at", table.Missing[1].Text)

	// This one works in another namespace, but may list them all.
	user, err := server.User(s.namespace, testenv.Rules{"leases": {"list"}})
	require.NoError(t, err)
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	named := object{"name": s.namespace}
	require.NoError(t, server.Do(http.MethodPost, rbac+"clusterroles", object{
		"metadata": named, "rules": []object{{"apiGroups": []string{""}, "resources": []string{"namespaces"}, "verbs": []string{"list"}}},
	}, nil))
	require.NoError(t, server.Do(http.MethodPost, rbac+"clusterrolebindings", object{
		"metadata": named, "roleRef": object{"kind": "ClusterRole", "name": s.namespace}, "subjects": []object{{"kind": "User", "name": user.Name}},
	}, nil))
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(tick) {
		if rows, _ = s.census(s.as(user.Config()), 1, "-A -n default --observe 0"); len(rows) > 0 {
			break
		}
	}
	assert.Contains(t, rows, "lease/billing")

	report := s.userOf(testenv.Rules{"configmaps": {"list", "watch"}}).run(1, "doctor -n "+s.namespace+unhurried).stdout.String()
	assert.Regexp(t, `1, of those that could be listed(?s:.*)may not list Leases in test-\d+\n +fix: ask for a Role there with list and watch on leases`, report)
	assert.NotContains(t, report, "holds only a ConfigMap", "it may hold the Lease too")

	assert.Contains(t, s.admin().run(1, "status --timeout 1m -n misspelt").stderr.String(), "the namespace misspelt does not exist")
}

func TestCensusOnlyReadsMetadataAndBlamesNoHolderForItsOwnWatch(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.keep(foreign{resource: "configmaps", name: "billing", holder: "a", seconds: 8})
	s.keep(foreign{resource: "leases", name: "billing", holder: "a", seconds: 8})
	s.plant(foreign{resource: "leases", name: "dead", holder: "a", seconds: 1})
	link, err := relay.NewKube(server.Admin())
	require.NoError(t, err)
	defer link.Close()
	link.SetHook(func(r relay.Request) relay.Fault {
		assert.Equal(t, http.MethodGet, r.Method)
		assert.Equal(t, r.Resource == "configmaps", strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata"))
		return relay.Fault{Hang: r.Verb == "watch"}
	})
	through := s.as(link.Config(server.Admin()))
	assert.Contains(t, through.run(0, "doctor -n "+s.namespace+unhurried+shortWait).stdout.String(), "3. Healthy: 2.")

	link.SetHook(func(relay.Request) relay.Fault { return relay.Fault{Hang: true} })
	assert.Contains(t, through.run(1, "status -A --timeout 200ms").stderr.String(), "no answer within 200ms")
}

func TestGroupAndItsSeatsAreOneElection(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	lock, err := lease.New(server.Admin(), s.namespace, "billing")
	require.NoError(t, err)
	joinGroup(t, lock, "a", 10)
	joinGroup(t, lock, "b", 5)()
	s.plant(foreign{resource: "leases", name: "billing.seat-9", holder: "gone", seconds: 1})
	assert.Contains(t, s.admin().run(0, "doctor -n "+s.namespace+unhurried+shortWait).stdout.String(), ": 1. Healthy: 1.")

	s.do(http.MethodDelete, "leases", "billing.seat-9", nil, nil)
	assert.Regexp(t, `RENEWED\nlease/\S+/billing +held +\(replicas: 1, shards: 10\) .* by seat +\S+\nElections`,
		s.admin().run(0, "status -n "+s.namespace+unhurried).stdout.String())
}

func TestCensusNamesBadInput(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for words, cause := range map[string]string{
		"status":                       "or -A or -n NAMESPACE",
		"status -A" + billing:          "--lock is for the locks of one election, and --all-namespaces for all",
		"status --unhealthy" + billing: "--unhealthy for all",
		"status -n shop --watch":       "--watch is for the locks of one election",
		"doctor -A --replicas 2":       "--replicas is for",
		"doctor -l a=b":                "add -A, or -n NAMESPACE",
		"status -A -l a=(":             `--selector "a=("`,
		"doctor -n ../secrets":         "can't be the name of a namespace",
		"status -A -o yaml":            "use text or json",
	} {
		assert.Contains(t, s.run(exitBadInput, words).stderr.String(), cause, words)
	}
}

func TestCensusOfALargeCluster(t *testing.T) {
	if os.Getenv("LEASEHOLD_FIGURES") == "" {
		t.Skip("it takes minutes; set LEASEHOLD_FIGURES")
	}
	s := newShop(t)
	var creating errgroup.Group
	creating.SetLimit(32)
	for i := range 25_000 {
		f := foreign{resource: "configmaps", name: fmt.Sprint("object-", i), holder: "a", seconds: 15, acquired: time.Now()}
		if i < 5000 {
			f.resource = "leases"
		}
		content := f.at(time.Now())
		if i >= 5500 {
			content = object{"metadata": object{"name": f.name, "labels": object{"app": "shop"}}, "data": object{"settings": strings.Repeat("x", 4096)}}
		}
		creating.Go(func() error {
			return server.Do(http.MethodPost, testenv.Path(f.resource, s.namespace, ""), content, nil)
		})
	}
	require.NoError(t, creating.Wait())

	for _, command := range []string{"status", "status", "status", "doctor", "doctor", "doctor"} {
		began := time.Now()
		p := s.admin().run(0, command+" -A -o json")
		took := time.Since(began).Seconds()
		var answer struct {
			ObservedSeconds   float64
			Members, Findings []struct{ Lock string }
		}
		require.NoError(t, json.Unmarshal([]byte(p.stdout.String()), &answer))
		assert.Equal(t, 5500, len(answer.Members)+len(answer.Findings))
		megabytes := p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
		assert.Less(t, megabytes, int64(150))
		t.Logf("%s -A: %.2f s beyond the %.1f s observed, %s of CPU, %d MB", command, took-answer.ObservedSeconds, answer.ObservedSeconds,
			p.cmd.ProcessState.UserTime()+p.cmd.ProcessState.SystemTime(), megabytes)
	}
}
