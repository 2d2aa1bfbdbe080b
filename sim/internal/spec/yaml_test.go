package spec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/leasehold/leasehold/sim/internal/spec"
)

const head = "duration: 3m\npods:\n  - release: leasehold:leases\n"

func read(text string) (*spec.Scenario, error) { return spec.Read("f.yaml", strings.NewReader(text)) }

func canonical(t *testing.T, text string) string {
	t.Helper()
	s, err := read(text)
	require.NoError(t, err)
	return string(s.YAML())
}

func TestBadInputNamesTheLineAndTheWayOut(t *testing.T) {
	event := func(text string) string { return head + "events:\n  - " + text + "\n" }
	pods := func(text string) string { return "duration: 3m\npods:\n  - " + text + "\n" }
	for want, text := range map[string]string{
		`f.yaml: the file is empty`:                                      "# nothing\n",
		`f.yaml: the file is over the limit of 256 KiB`:                  head + strings.Repeat("#\n", spec.MaxFileSize),
		`f.yaml:1: duration is missing; add it, as in "duration: 3m"`:    "pods: [{release: 'leasehold:leases'}]",
		`f.yaml:1: duration: "180" has no unit; write "180s"`:            "duration: 180",
		`f.yaml:1: duration: 9000h is over the limit`:                    "duration: 9000h",
		`f.yaml:1: expected pairs of key: value`:                         "just words",
		`f.yaml:1: pods is empty`:                                        "duration: 1m\npods: []",
		`periods, over the limit of 20000000`:                            "duration: 1000h\npods: [{replicas: 100, release: 'leasehold:leases'}]",
		`f.yaml:2: pods: expected a list`:                                "duration: 1m\npods: {release: 'leasehold:leases'}",
		`save the file as UTF-8`:                                         "about: caf\xe9\n" + head,
		`f.yaml:3: not YAML`:                                             "duration: 1m\npods:\n\t- release: leasehold:leases",
		`f.yaml:4: unknown key "replica"; did you mean "replicas"?`:      head + "    replica: 3\n",
		`f.yaml:4: replicas: "1001" is not a whole number from 1 to`:     head + "    replicas: 1001\n",
		`f.yaml:4: 1001 candidates are over the limit`:                   head + "  - {name: b, replicas: 1000, release: 'leasehold:leases'}\n",
		`f.yaml:4: two entries of pods are named "app"`:                  head + "  - release: leasehold:leases\n",
		`f.yaml:4: duration is given twice`:                              head + "duration: 1m\n",
		`f.yaml:4: a second document`:                                    head + "---\n" + head,
		`f.yaml:4: latency: p99 (1s) is below p50 (2s)`:                  head + "latency: {p50: 2s, p99: 1s}",
		`f.yaml:4: name: "a\x1bb" has a control character`:               head + `    name: "a\eb"`,
		`f.yaml:3: release "leasehold:leases@15s/20s": RenewDeadline (`:  pods("release: leasehold:leases@15s/20s"),
		`LeaseDuration: "15" has no unit`:                                pods("release: leasehold:leases@15"),
		`did you mean "leasehold"?`:                                      pods("release: leashold:leases"),
		`unknown lock "lease"; did you mean "leases"?`:                   pods("release: leasehold:lease"),
		`client-go dropped configmaps after v0.23`:                       pods("release: client-go-v0.24:configmaps"),
		`there is no model of client-go v0.99`:                           pods("release: client-go-v0.99:leases"),
		`there is no model of controller-runtime v0.4; use v0.5 to`:      pods("release: controller-runtime-v0.4"),
		`controller-runtime dropped configmaps after v0.11`:              pods("release: controller-runtime-v0.12:configmaps"),
		`controller-runtime needs its version`:                           pods("release: controller-runtime"),
		`controller-runtime-v0.25 has no gate`:                           pods("release: controller-runtime-v0.25+gate"),
		`client-go-v0.37 has no gate`:                                    pods("release: client-go-v0.37+gate:leases"),
		`client-go dropped configmaps before it had a gate`:              pods("release: client-go+gate:configmaps"),
		`unknown option "+gated"; did you mean "+gate"?`:                 pods("release: leasehold+gated:leases"),
		`client-go's lease can't stretch; remove the maximum (2m)`:       pods("release: client-go:leases@5s///2m"),
		`MaxLeaseDuration (4s) must be at least LeaseDuration (5s)`:      pods("release: leasehold:leases@5s///4s"),
		`write IMPL:LOCKS`:                                               pods("release: leasehold"),
		`client-go has no such lock`:                                     pods("release: client-go:etcd"),
		`lease/a is named twice`:                                         pods("release: leasehold:lease/a+lease/a"),
		`f.yaml:3: leases could be lease/a or lease/b`:                   head + "  - {name: b, release: 'leasehold:lease/a+lease/b'}",
		`f.yaml:5: do: unknown action "crush"; did you mean "crash"?`:    event("{do: crush}"),
		`f.yaml:5: do is missing`:                                        event("{at: 1s}"),
		`f.yaml:5: for is missing`:                                       event("{do: pause}"),
		`f.yaml:5: unknown key "share"; use one of: at, do, who, for`:    event("{do: crash, share: 5%}"),
		`f.yaml:6: at: "30" has no unit`:                                 event("do: crash\n    at: 30"),
		`f.yaml:5: at (5m) is not within duration (3m)`:                  event("{at: 5m, do: crash}"),
		`f.yaml:5: share: "5" has no unit; write "5%"`:                   event("{do: fail, share: 5}"),
		`f.yaml:5: share: 0% of the requests is none`:                    event("{do: fail, share: 0%}"),
		`f.yaml:5: for: "0s" is no time at all`:                          event("{do: fail, for: 0s}"),
		`f.yaml:5: unknown target "leeder"; did you mean "leader"?`:      event("{do: crash, who: leeder}"),
		`f.yaml:5: there is no pod "app-1"; the last is "app-0"`:         event("{do: crash, who: app-1}"),
		`f.yaml:5: unknown lock "etcd"`:                                  event("{do: delete, lock: etcd}"),
		`f.yaml:5: verbs: unknown verb "wach"; did you mean "watch"?`:    event("{do: deny, verbs: [wach]}"),
		`f.yaml:5: no rollout comes before this rollback`:                event("{do: rollback}"),
		`f.yaml:5: by (10s) goes back before the start`:                  event("{at: 1s, do: restore, by: 10s}"),
		`f.yaml:5: every (1s) is shorter than the event lasts (2s)`:      event("{do: fail, for: 2s, every: 1s}"),
		`f.yaml:5: events would hit pods and locks over 200000 times`:    event("{do: edit, every: 1ns}"),
		`f.yaml:4: events: 1001 entries are over the limit of 1000; use`: head + "events:\n" + strings.Repeat("  - {do: edit}\n", 1001),
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestFilesAsPeopleSaveAndTypeThem(t *testing.T) {
	clean := "duration: 1m30s\npods:\n  - release: leasehold:leases\nevents:\n  - {at: 1s, do: deny, verbs: [patch, watch]}\n  - {do: fail, share: 5%}\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	typed := func(old, replacement string) string { return strings.Replace(clean, old, replacement, 1) }
	for _, text := range []string{
		"\ufeff" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n" + clean + "---\n", clean + "about:\nseed: ''\n",
		typed("1m30s", "' 1m 30 s '"), typed("1m30s", "1.5m"), typed("5%", "5 %"), typed("5%", "0.05"),
		typed("[patch, watch]", "'watch, patch'"), typed("deny", "Deny"), typed("leasehold:leases", "Leasehold:Leases@15s"),
	} {
		assert.Equal(t, canonical(t, clean), canonical(t, text), "%q", text)
	}
}

func TestAShorthandMeansTheLockThatAnotherReleaseNames(t *testing.T) {
	s, err := read(head + "  - {name: b, release: 'client-go:lease/billing'}\n  - {name: c, release: 'leasehold:lease/shop/billing'}")
	require.NoError(t, err)
	assert.Equal(t, []spec.Lock{{Kind: spec.Lease, Namespace: "shop", Name: "billing"}}, s.Locks())
}

func TestWhatAReleaseLeavesOutIsFilledIn(t *testing.T) {
	for text, want := range map[string]string{
		"client-go:configmaps":            "client-go-v0.23:configmaps",
		"client-go:configmap/a+lease/a":   "client-go-v0.27:configmap/a+lease/a",
		"client-go:leases@60s":            "client-go-v0.37:leases@1m/40s/2s",
		"client-go+gate:leases":           "client-go-v0.38+gate:leases",
		"Leasehold + Gate:etcd@6s///120s": "leasehold+gate:etcd@6s/4s/800ms/2m",
		"controller-runtime-v0.6":         "controller-runtime-v0.6:configmaps",
		"controller-runtime-v0.7":         "controller-runtime-v0.7:configmapsleases",
		"controller-runtime-v0.11.2@60s":  "controller-runtime-v0.11:configmapsleases@1m/40s/2s",
		"controller-runtime-v0.11:leases": "controller-runtime-v0.11:leases",
		"controller-runtime-v0.12":        "controller-runtime-v0.12:leases",
		"client-go-v0.26.3:leases@15s/9s": "client-go-v0.26:leases@15s/9s/1.8s",
	} {
		release, err := spec.ParseRelease(text)
		require.NoError(t, err)
		assert.Equal(t, want, release.String())
	}
}

func TestAClockMayStepBack(t *testing.T) {
	s, err := read(head + "events: [{do: clock-step, by: -1h}]")
	require.NoError(t, err)
	assert.Equal(t, -time.Hour, s.Events[0].By)
}

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add(head + "    name: 'null'\nlatency: 0s\nseed: 0\nevents: [{do: slow, latency: {p50: 1s, p99: 2s}, side: replies, who: null-0}]")
	f.Add("duration: &d 1m\npods: &p [{release: 'client-go:leases', drain: *d}]\nabout: '<b>: #'")
	f.Add("duration: 1m\npods: &p [*p]")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := read(text); err == nil && len(s.YAML()) <= spec.MaxFileSize {
			assert.Equal(t, string(s.YAML()), canonical(t, string(s.YAML())))
		}
	})
}
