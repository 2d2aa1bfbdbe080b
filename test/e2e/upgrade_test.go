package e2e_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrecord"
	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/sim"
	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/testenv"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// besideTheRelease runs test on each of the release's locks, with each side leading first.
// The scene checks for one worker and rising tokens.
func besideTheRelease(t *testing.T, timings worker.Timings, test func(s *scene, a, b release)) {
	t.Parallel()
	for _, kinds := range [][]string{{worker.Lease}, {worker.ConfigMap}, {worker.Etcd}, {worker.ConfigMap, worker.Lease}, {worker.Lease, worker.Etcd}} {
		released, today := release{fleet.Released, kinds}, leasehold(kinds...)
		t.Run(released.String(), func(t *testing.T) { test(newScene(t, timings), released, today) })
		t.Run(today.String(), func(t *testing.T) { test(newScene(t, timings), today, released) })
	}
}

// standBy starts a worker, and waits until it has seen who leads. Today's also
// stores what the release doesn't know.
func (s *scene) standBy(r release, leader *fleet.Worker) *fleet.Worker {
	s.t.Helper()
	config := s.config(r)
	config.MaxLeaseDuration, config.Gated = 2*config.LeaseDuration, true
	w := s.startWith(r.program, config)
	s.awaitLog(w, leader.Name)
	return w
}

func TestTheReleaseAndTodayHandOverWithoutWaitingForTheLease(t *testing.T) {
	besideTheRelease(t, endless, func(s *scene, a, b release) {
		leader := s.start(a)
		s.awaitWork(leader)
		for _, next := range []release{b, a} {
			successor := s.standBy(next, leader)
			s.stop(leader)
			s.awaitWork(successor)
			leader = successor
		}
		// Each accepts the other's proof of death.
		leader.Kill()
		s.awaitWork(s.start(b))
	})
}

func TestTheReleaseAndTodayWaitOutEachOthersLease(t *testing.T) {
	besideTheRelease(t, brisk, func(s *scene, a, b release) {
		first := s.start(a)
		s.awaitWork(first)
		second := s.standBy(b, first)
		// Long enough for a standby that overlooks the renewals to take the lock.
		time.Sleep(brisk.LeaseDuration + 2*brisk.RetryPeriod)
		first.Crash()
		s.awaitWork(second)
	})
}

// releasedFiles returns the content of the release's files that match, by their base names.
func releasedFiles(t *testing.T, patterns ...string) map[string][]byte {
	t.Helper()
	skipIfShort(t)
	root, err := testenv.Release()
	require.NoError(t, err)
	files := map[string][]byte{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			files[filepath.Base(path)], err = os.ReadFile(path)
			require.NoError(t, err)
		}
	}
	return files
}

func TestTheReleasesRecordsOpenWhole(t *testing.T) {
	files := releasedFiles(t, "internal/kuberecord/testdata/format-1/*.json", "internal/etcdrecord/testdata/*.json")
	check := func(read func(data []byte) driver.Record, prefix string, want driver.Record) {
		held := read(files[prefix+"-held.json"])
		want.Rest = held.Rest // It only tells records apart.
		assert.Equal(t, want, held, prefix)
		released := read(files[prefix+"-released.json"])
		assert.Equal(t, driver.Released, released.State, prefix)
		assert.Equal(t, want.Token, released.Token, prefix)
		assert.Equal(t, want.Transitions, released.Transitions, prefix)
	}
	acquired := time.Date(2026, 3, 1, 9, 0, 0, 123456000, time.UTC)
	for _, kind := range []kuberecord.Kind{kuberecord.Lease, kuberecord.ConfigMap} {
		check(func(data []byte) driver.Record {
			object, err := kind.Parse(data)
			require.NoError(t, err)
			return object.Record()
		}, strings.ToLower(string(kind)), driver.Record{
			State: driver.Held, Holder: "billing-0_9f86d081884c7d65", Native: true, Seq: 7, Token: 1772355600123456,
			Duration: 15 * time.Second, Transitions: 4, Acquired: acquired, Renewed: acquired.Add(12 * time.Second),
		})
	}
	acquired = time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)
	check(func(data []byte) driver.Record { return etcdrecord.Parse(bytes.TrimSpace(data)) }, "v1", driver.Record{
		State: driver.Held, Holder: "billing-0_5f3a9c1e7b2d4801", Native: true, Seq: 7, Token: 1798880400000000,
		Duration: 15 * time.Second, Transitions: 3, Acquired: acquired, Renewed: acquired.Add(2500 * time.Millisecond),
	})
}

func TestTheReleasesScenariosOpenWhole(t *testing.T) {
	actions := func(text string) []string {
		return slices.Sorted(slices.Values(regexp.MustCompile(`\b(do|impl): [\w-]+`).FindAllString(text, -1)))
	}
	for name, text := range releasedFiles(t, "sim/scenarios/*.yaml", "sim/testdata/regressions/*.yaml") {
		scenario, err := sim.Read(name, bytes.NewReader(text))
		require.NoError(t, err)
		assert.Subset(t, actions(scenario.String()), actions(string(text)), name)
		assert.Equal(t, strings.Count(string(text), "do: "), strings.Count(scenario.String(), "do: "), name)
	}
}

// The release's own tests held each block of its pages to these files. This isn't
// parallel, as a compiler would starve the elections.
func TestTheReleasesManualWorksOnTodaysModule(t *testing.T) {
	files, dir, root := releasedFiles(t, "examples/manual/*_test.go", "examples/billing/main.go"), t.TempDir(), testenv.Root()
	delete(files, "pages_test.go")
	require.NoError(t, os.Mkdir(filepath.Join(dir, "billing"), 0o750))
	files["billing/main.go"] = files["main.go"]
	delete(files, "main.go")
	for _, name := range []string{"go.mod", "go.sum"} {
		var err error
		files[name], err = os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
	}
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	env := []string{"GOWORK=off"}
	testenv.Output(t.Context(), t, dir, env, "go", "mod", "edit", "-module=example.com/reader", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	assert.Regexp(t, `ok\s+example.com/reader\s`, testenv.Output(t.Context(), t, dir, env, "go", "test", "-vet=off", "./..."))
}
