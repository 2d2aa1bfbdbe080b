//go:build linux

package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/shards"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// joinGroup runs a replica of ten shards, and waits until it has share of them.
func joinGroup(t *testing.T, lock election.Lock, identity string, share int) (leave func()) {
	g, err := shards.New(lock, 10, election.Config{
		Identity: identity, Address: map[string]string{"a": "a:80"}[identity], LeaseDuration: 10 * time.Minute, RetryPeriod: 1100 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, g.RunGates(ctx)) })
	leave = func() {
		stop()
		running.Wait()
	}
	t.Cleanup(leave)
	require.Eventually(t, func() bool { return g.Status().Owned == share }, patience, tick)
	return leave
}

func TestStatusAndDoctorShowAGroupAndItsRole(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	asAccount := billing + "--as " + s.account
	report := s.admin().doctor(1, asAccount+" --replicas 2")
	assert.Regexp(t, "FAULT +seats +may not get, update, patch, watch the Lease billing.seat-1, so a replica gets no shards", report)
	assert.Contains(t, report, "resourceNames: [billing, billing.seat-1, billing.seat-2, billing.seat-3, billing.seat-4]")
	_, manifest, _ := strings.Cut(report, "\n---\n")
	s.apply(manifest)

	lock, err := lease.New(s.config, s.namespace, "billing")
	require.NoError(t, err)
	leaveA := joinGroup(t, lock, "a", 10)
	watch := s.start("status --watch" + unhurried + billing)
	watch.says(`billing.seat-1 +a +a:80 +10 +10`)
	leaveB := joinGroup(t, lock, "b", 5)
	watch.says(`billing.seat-2 +b +- +5 +5`)
	assert.Regexp(t, `Shards: 10. Without an owner: 0. Replicas: 2.\n.*\n\S+/billing.seat-1 +a +a:80 +5 +5 +yes\n\S+/billing.seat-2 +b +- +5 +5 +yes\n`,
		s.run(0, "status"+unhurried+billing).stdout.String())
	report = s.admin().doctor(0, asAccount)
	assert.Contains(t, report, "2 replicas share 10 of 10 shards.\n")
	assert.Contains(t, report, "the Role covers billing.seat-1 to billing.seat-4")
	assert.Contains(t, report, "Faults: 0. Advice: 0.")
	assert.Regexp(t, "advice +seats .* billing.seat-6, so a new replica may have to wait", s.admin().doctor(0, asAccount+" --replicas 3"))

	assert.Regexp(t, "advice +shards +a has 5 of 10 in seat 1, and was not seen to renew", s.doctor(0, billing+"--observe 0"))

	leaveA()
	leaveB()
	assert.Contains(t, s.doctor(0, billing), "to go back to one leader, delete the record")
	assert.Contains(t, s.run(2, "doctor --replicas 1001"+billing).String(), "--replicas (1001) must be between 0 and 1000")

	s.do(http.MethodPatch, "leases", "billing", object{"metadata": object{"annotations": object{"leasehold/data": "edited"}}}, nil)
	assert.Contains(t, s.run(0, "status"+unhurried+billing).stdout.String(), "doesn't match its checksum")
	assert.Contains(t, s.doctor(0, billing), "It can't be told who has the shards")
	s.do(http.MethodPatch, "leases", "billing", object{"spec": object{"holderIdentity": ""}}, nil)
	assert.Contains(t, s.doctor(0, billing), "the table of shards has been overwritten")
}

func TestStatusShowsAGroupOnEtcdUnderTheLocksOwnRole(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	cluster, _ := securedEtcd(t)
	holder, err := cluster.CA.Issue("holder")
	require.NoError(t, err)
	config := cluster.Config()
	lock, err := etcd.New(clientv3.Config{Endpoints: config.Endpoints, TLS: config.TLS, Username: "holder", Password: secret}, "billing")
	require.NoError(t, err)
	joinGroup(t, lock, "a", 10)

	flags := " --lock etcd/billing --endpoints " + cluster.Members[0].URL() + " --cacert " + cluster.CA.File + " --cert " + holder.CertFile + " --key " + holder.KeyFile
	var table statusTable
	require.NoError(t, json.Unmarshal([]byte(newShell(t).run(0, "status -o json"+unhurried+flags).stdout.String()), &table))
	renewed := table.Groups[0].Replicas[0].LastRenewal
	assert.WithinDuration(t, time.Now(), renewed, patience)
	assert.Equal(t, []statusGroup{{Lock: "etcd/billing", Count: 10, Replicas: []statusReplica{
		{Seat: 1, Lock: "etcd/billing.seat-1", Identity: "a", Address: "a:80", Shards: 10, Share: 10, Pulse: "renewing", LastRenewal: renewed},
	}}}, table.Groups)
}
