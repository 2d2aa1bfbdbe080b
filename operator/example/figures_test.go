package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

func measuring(t *testing.T) {
	if !figures {
		t.Skip("a long measurement, which `make operator-figures` runs")
	}
	t.Parallel()
}

func TestFiguresOfHandover(t *testing.T) {
	const trials = 11
	measuring(t)
	s := newSite(t, kube)
	for i, flags := range []string{"-mode=stock", "-mode=stock -tuned", "-mode=elected", "-mode=elected -tuned", "-mode=gated"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			d := s.deploy(t, append(strings.Fields(flags), fmt.Sprint("-id=handover-", i))...)
			leader := d.start(newest)
			var gaps []time.Duration
			for range trials {
				d.await("the leader catches up", func() bool { return leader.finished >= d.objects })
				standby := d.start(newest)
				// The standby settles, and the signal falls anywhere in a polling one's period.
				time.Sleep(3*time.Second + rand.N(4*time.Second))
				signalled := now()
				d.stop(leader)
				d.await("the successor reconciles", func() bool { return standby.first != 0 })
				gaps, leader = append(gaps, (standby.first-signalled).Round(100*time.Microsecond)), standby
			}
			require.NoError(t, d.check(false))
			slices.Sort(gaps)
			t.Logf("from SIGTERM to the successor's first Reconcile: median %s, of %v", gaps[trials/2], gaps)
		})
	}
}

func TestFiguresOfOutages(t *testing.T) {
	const outages, length = 10, 30 * time.Second
	measuring(t)
	server, err := testenv.StartKube(testenv.KubeOptions{})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	s := newSite(t, server)
	type contender struct {
		*deployment
		mode     string
		pair     [2]*replica
		restarts int
		gaps     []time.Duration
	}
	contenders := []*contender{{mode: "stock"}, {mode: "elected"}, {mode: "gated"}}
	for _, c := range contenders {
		c.deployment = s.deploy(t, "-mode="+c.mode, "-id="+c.mode, "-resync=5s")
		c.pair = [2]*replica{c.start(newest), c.start(newest)}
		c.awaitAll(s.objects, 0)
	}
	for outage := range outages {
		server.Kill()
		time.Sleep(length)
		back := now()
		require.NoError(t, server.Start())
		require.NoError(t, s.create(fmt.Sprint("after-", outage), "done"))
		for _, c := range contenders {
			for i, r := range c.pair {
				if r.Exited() {
					c.pair[i] = c.start(newest)
					c.restarts++
				}
			}
		}
		for _, c := range contenders {
			var resumed time.Duration
			c.await("work resumes", func() bool {
				for _, span := range c.spans {
					if span.Start > back && (resumed == 0 || span.Start < resumed) {
						resumed = span.Start
					}
				}
				return resumed != 0
			})
			c.gaps = append(c.gaps, (resumed - back).Round(100*time.Millisecond))
		}
	}
	for _, c := range contenders {
		c.awaitAll(s.objects+outages, now())
		assert.NoError(t, c.check(false))
		assert.True(t, c.mode != "gated" || c.restarts == 0, "a gated operator restarted")
		slices.Sort(c.gaps)
		t.Logf("%s: %d restarts; from the server's launch to a Reconcile: median %s, of %v", c.mode, c.restarts, c.gaps[outages/2], c.gaps)
	}
}

func TestFiguresOfShards(t *testing.T) {
	const window = 30 * time.Second
	measuring(t)
	s := newSite(t, kube)
	for _, mode := range []string{"stock", "sharded"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			d := s.deploy(t, append([]string{"-mode=" + mode, "-id=" + mode}, busy...)...)
			for range 4 {
				d.start(newest)
			}
			d.awaitAll(d.objects, now())
			finished := func() (sum int) {
				d.mu.Lock()
				defer d.mu.Unlock()
				for _, r := range d.replicas {
					sum += r.finished
				}
				return sum
			}
			before, began := finished(), time.Now()
			time.Sleep(window)
			rate := float64(finished()-before) / time.Since(began).Seconds()
			began = time.Now()
			d.awaitAll(d.objects, now())
			t.Logf("four replicas: %.1f Reconciles a second, and %s for a pass over all objects", rate, time.Since(began).Round(100*time.Millisecond))
			require.NoError(t, d.check(mode == "sharded"))
		})
	}
}
