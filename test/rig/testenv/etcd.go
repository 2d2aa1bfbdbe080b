package testenv

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// EtcdOptions configure [StartEtcd]. The zero value is one member without TLS.
type EtcdOptions struct {
	Members int
	// TLS serves clients over TLS and demands their certificates.
	TLS bool
	// Flags are passed to every member.
	Flags []string
}

// Etcd is a running etcd cluster.
type Etcd struct {
	Members []*EtcdMember
	// CA and ClientCert, whose common name is "root", are set with EtcdOptions.TLS.
	CA         *CA
	ClientCert KeyPair

	dir   string
	ports []*Port
	tls   *tls.Config
}

// EtcdMember is one etcd process.
type EtcdMember struct {
	server
	// Addr is the host:port that serves clients.
	Addr string

	cluster *Etcd
	dataDir string
}

// StartEtcd starts a cluster and waits until it serves. The caller must Close it.
func StartEtcd(options EtcdOptions) (*Etcd, error) {
	dir, err := os.MkdirTemp("", "leasehold-etcd-")
	if err != nil {
		return nil, err
	}
	e := &Etcd{dir: dir}
	if err := e.start(options); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *Etcd) start(options EtcdOptions) error {
	program, err := etcdBinary()
	if err != nil {
		return err
	}
	// Without fsync writes still survive a kill, and a busy disk delays nothing.
	flags := []string{"--log-level=warn", "--unsafe-no-fsync"}
	if options.TLS {
		tlsFlags, err := e.secure()
		if err != nil {
			return err
		}
		flags = append(flags, tlsFlags...)
	}
	var peers []string
	for i := range max(1, options.Members) {
		for range 2 {
			port, err := ReservePort()
			if err != nil {
				return err
			}
			e.ports = append(e.ports, port)
		}
		name, peerURL := fmt.Sprint("member", i), "http://"+e.ports[2*i+1].Addr()
		m := &EtcdMember{Addr: e.ports[2*i].Addr(), cluster: e, dataDir: filepath.Join(e.dir, name)}
		m.program, m.logFile = program, m.dataDir+".log"
		m.args = append([]string{
			"--name=" + name, "--data-dir=" + m.dataDir,
			"--listen-client-urls=" + m.URL(), "--advertise-client-urls=" + m.URL(),
			"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL,
		}, flags...)
		e.Members, peers = append(e.Members, m), append(peers, name+"="+peerURL)
	}
	for _, m := range e.Members {
		m.args = append(append(m.args, "--initial-cluster="+strings.Join(peers, ",")), options.Flags...)
		if err := m.launch(); err != nil {
			return err
		}
	}
	for _, m := range e.Members {
		if err := m.awaitReady(m.healthy); err != nil {
			return err
		}
	}
	return nil
}

// secure makes the certificates and returns the flags that use them.
func (e *Etcd) secure() (flags []string, err error) {
	if e.CA, err = NewCA(e.dir); err != nil {
		return nil, err
	}
	serving, err := e.CA.Issue("etcd")
	if err != nil {
		return nil, err
	}
	if e.ClientCert, err = e.CA.Issue("root"); err != nil {
		return nil, err
	}
	e.tls, err = transport.TLSInfo{CertFile: e.ClientCert.CertFile, KeyFile: e.ClientCert.KeyFile, TrustedCAFile: e.CA.File}.ClientConfig()
	return []string{"--client-cert-auth", "--trusted-ca-file=" + e.CA.File, "--cert-file=" + serving.CertFile, "--key-file=" + serving.KeyFile}, err
}

// Close kills the members and removes their data.
func (e *Etcd) Close() {
	for _, m := range e.Members {
		m.Kill()
	}
	for _, port := range e.ports {
		port.Release()
	}
	_ = os.RemoveAll(e.dir)
}

// Endpoints returns the members' host:port.
func (e *Etcd) Endpoints() []string {
	var endpoints []string
	for _, m := range e.Members {
		endpoints = append(endpoints, m.Addr)
	}
	return endpoints
}

// Config returns a quiet client's configuration for the given endpoints, such
// as relays, or else for all members.
func (e *Etcd) Config(endpoints ...string) clientv3.Config {
	if len(endpoints) == 0 {
		endpoints = e.Endpoints()
	}
	return clientv3.Config{Endpoints: endpoints, TLS: e.tls.Clone(), Logger: zap.NewNop()}
}

// Leader waits until a running member says that it leads the cluster.
func (e *Etcd) Leader() (leader *EtcdMember, err error) {
	err = retry(nil, func(ctx context.Context) error {
		var term uint64
		for _, m := range e.Members {
			// A deposed leader may not know yet, so believe the latest term.
			if status, err := m.status(ctx); err == nil && status.RaftTerm >= term {
				if status.RaftTerm > term {
					term, leader = status.RaftTerm, nil
				}
				if status.Leader == status.Header.MemberId {
					leader = m
				}
			}
		}
		if leader == nil {
			return errors.New("etcd has no leader")
		}
		return nil
	})
	return leader, err
}

// MoveLeader hands the cluster's leadership to a running member.
func (e *Etcd) MoveLeader(to *EtcdMember) error {
	return retry(nil, func(ctx context.Context) error {
		leader, err := e.Leader()
		if err != nil || leader == to {
			return err
		}
		status, err := to.status(ctx)
		if err != nil {
			return err
		}
		return leader.withClient(func(client *clientv3.Client) error {
			_, err := client.MoveLeader(ctx, status.Header.MemberId)
			return err
		})
	})
}

// URL returns Addr with its scheme.
func (m *EtcdMember) URL() string {
	if m.cluster.tls != nil {
		return "https://" + m.Addr
	}
	return "http://" + m.Addr
}

// Start starts a stopped member on its old ports and data. It waits until the
// member serves, unless too few others are running for a quorum.
func (m *EtcdMember) Start() error {
	if err := m.launch(); err != nil {
		return err
	}
	running := 0
	for _, other := range m.cluster.Members {
		if other == m || other.Running() {
			running++
		}
	}
	if running <= len(m.cluster.Members)/2 {
		return nil
	}
	return m.awaitReady(m.healthy)
}

// Snapshot copies the data of a stopped member, for Restore.
func (m *EtcdMember) Snapshot() (snapshot string, err error) {
	if snapshot, err = os.MkdirTemp(m.cluster.dir, "snapshot-"); err != nil {
		return "", err
	}
	return snapshot, os.CopyFS(snapshot, os.DirFS(m.dataDir))
}

// Restore rewinds a stopped member's data, revisions included, to a snapshot.
func (m *EtcdMember) Restore(snapshot string) error {
	if err := os.RemoveAll(m.dataDir); err != nil {
		return err
	}
	return os.CopyFS(m.dataDir, os.DirFS(snapshot))
}

// healthy asks over HTTP, which needs no user when authentication is on.
func (m *EtcdMember) healthy(ctx context.Context) error {
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(&rest.Config{
		Host: m.URL(), Transport: &http.Transport{TLSClientConfig: m.cluster.tls, DisableKeepAlives: true},
	}))
	if err != nil {
		return err
	}
	return client.Get().RequestURI("/health?exclude=NOSPACE").Do(ctx).Error()
}

func (m *EtcdMember) status(ctx context.Context) (status *clientv3.StatusResponse, err error) {
	if !m.Running() {
		return nil, fmt.Errorf("etcd member %s is not running", m.Addr)
	}
	err = m.withClient(func(client *clientv3.Client) (err error) {
		status, err = client.Status(ctx, m.Addr)
		return err
	})
	return status, err
}

func (m *EtcdMember) withClient(use func(*clientv3.Client) error) error {
	client, err := clientv3.New(m.cluster.Config(m.Addr))
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}
