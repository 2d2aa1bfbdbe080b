//go:build linux

package main

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/test/rig/relay"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// securedEtcd has the users holder, with the documented role, reader and stranger.
func securedEtcd(t *testing.T) (*testenv.Etcd, *clientv3.Client) {
	etcd, err := testenv.StartEtcd(testenv.EtcdOptions{TLS: true, Flags: []string{"--bcrypt-cost=4"}})
	require.NoError(t, err)
	t.Cleanup(etcd.Close)
	root, err := clientv3.New(etcd.Config())
	require.NoError(t, err)
	t.Cleanup(func() { _ = root.Close() })

	ctx := t.Context()
	must := func(_ any, err error) { require.NoError(t, err) }
	for _, name := range []string{"root", "holder", "reader", "stranger"} {
		must(root.UserAdd(ctx, name, secret))
		must(root.RoleAdd(ctx, name))
		must(root.UserGrantRole(ctx, name, name))
	}
	for role, access := range map[string]clientv3.PermissionType{
		"holder": clientv3.PermissionType(clientv3.PermReadWrite), "reader": clientv3.PermissionType(clientv3.PermRead),
	} {
		must(root.RoleGrantPermission(ctx, role, "billing.", clientv3.GetPrefixRangeEnd("billing."), access))
		must(root.RoleGrantPermission(ctx, role, "billing/", clientv3.GetPrefixRangeEnd("billing/"), clientv3.PermissionType(clientv3.PermRead)))
	}
	must(root.AuthEnable(ctx))
	return etcd, root
}

func TestEtcdWithTLSAndAuth(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	s := newShell(t)
	etcd, root := securedEtcd(t)
	nobody, err := etcd.CA.Issue("nobody")
	require.NoError(t, err)
	holder, err := etcd.CA.Issue("holder")
	require.NoError(t, err)
	where := " --log-level debug --lock etcd/billing --endpoints " + etcd.Members[0].URL() + " --cacert " + etcd.CA.File
	flags := where + " --cert " + nobody.CertFile + " --key " + nobody.KeyFile
	var said []string
	doctor := func(status int, flags, finding string) {
		t.Helper()
		said = append(said, s.doctor(status, flags))
		assert.Regexp(t, finding, said[len(said)-1])
	}

	doctor(0, flags+" --user holder:"+secret, "permissions .*would not wait(?s:.*)ROLE readwrite 'billing/leasehold'(?s:.*)Faults: 0. Advice: 2.")
	_, err = root.RoleGrantPermission(t.Context(), "holder", "billing/leasehold", "", clientv3.PermissionType(clientv3.PermReadWrite))
	require.NoError(t, err)
	doctor(0, flags+" --user holder:"+secret, "ok +permissions(?s:.*)Faults: 0. Advice: 1.")
	doctor(0, where+" --cert "+holder.CertFile+" --key "+holder.KeyFile, "ok +permissions(?s:.*)Faults: 0. Advice: 1.")
	doctor(1, flags+" --user reader --password "+secret, "FAULT +permissions .*\n.*grant-permission")
	doctor(1, flags+" --user stranger:"+secret, "FAULT +permissions")
	doctor(1, flags+" --user holder:wrong-"+secret, "FAULT +credentials")
	doctor(1, where, "FAULT +connection")
	everything, err := root.Get(t.Context(), "", clientv3.WithPrefix())
	require.NoError(t, err)
	assert.EqualValues(t, 1, everything.Header.Revision, "doctor wrote nothing")

	a := s.start("run "+endless+flags+" --identity a --user holder:"+secret+" --", script, "obey")
	s.noted("a working")
	b := s.with(
		"ETCDCTL_ENDPOINTS="+etcd.Members[0].Addr, "ETCDCTL_CACERT="+etcd.CA.File, "ETCDCTL_CERT="+nobody.CertFile,
		"ETCDCTL_KEY="+nobody.KeyFile, "ETCDCTL_USER=holder", "ETCDCTL_PASSWORD="+secret,
	).start("run --lock etcd/billing --identity b "+endless+" --", script, "obey")
	b.says("standing by")
	row := s.status(flags + " --user reader:" + secret)[0]
	assert.Equal(t, "a", row.Holder)
	assert.True(t, row.Renewing)
	a.signal(syscall.SIGTERM)
	s.handedOver()

	refused := s.start("run" + flags + " --user holder:wrong-" + secret)
	refused.says("denied")
	for _, text := range append(said, a.String(), b.String(), refused.String()) {
		assert.NotContains(t, text, secret)
	}
}

func TestEtcdEndpoints(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	s := newShell(t)
	var addresses []string
	for range 2 {
		etcd, err := testenv.StartEtcd(testenv.EtcdOptions{})
		require.NoError(t, err)
		defer etcd.Close()
		addresses = append(addresses, etcd.Members[0].Addr)
	}
	down, err := relay.NewTCP(addresses[0])
	require.NoError(t, err)
	defer down.Close()
	oneDown := "--lock etcd/billing --endpoints " + down.Addr() + "," + addresses[0]

	down.Cut()
	assert.Equal(t, "absent", s.status(oneDown + " --timeout 1h")[0].State)
	down.Refuse()
	assert.Regexp(t, "advice +connection +"+down.Addr(), s.doctor(0, oneDown))
	assert.Regexp(t, "FAULT +connection .*different clusters", s.doctor(1, oneDown+","+addresses[1]))
}

func TestStatusSeesThroughALongLeastTTL(t *testing.T) {
	testenv.NeedsServers(t)
	t.Parallel()
	s := newShell(t)
	etcd, err := testenv.StartEtcd(testenv.EtcdOptions{Flags: []string{"--election-timeout=3000"}})
	require.NoError(t, err)
	defer etcd.Close()
	lock := " --lock etcd/billing --endpoints " + etcd.Members[0].Addr
	leader := s.lead("a", lock)
	client, err := clientv3.New(etcd.Config())
	require.NoError(t, err)
	defer client.Close()
	require.Eventually(t, func() bool {
		alive, err := client.Get(t.Context(), "billing.alive")
		return err == nil && alive.Count == 1
	}, patience, tick)

	assert.Regexp(t, "held +a .* yes\n", s.run(0, "status --timeout 1m"+lock).String())
	leader.Kill()
	assert.Regexp(t, "held +a .* not seen\n", s.run(0, "status --timeout 1m"+lock).String())
}
