package testenv

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// KubeOptions configure [StartKube].
type KubeOptions struct {
	// Etcd is a cluster without TLS to store objects in. If nil, the server gets one of its own.
	Etcd *Etcd
	// Flags are passed to kube-apiserver.
	Flags []string
}

// Kube is a running kube-apiserver with RBAC on. No controllers run beside it.
type Kube struct {
	server
	// Addr is the host:port that it serves on.
	Addr string
	// CA signed the server's certificate. The server accepts the client
	// certificates it issues, with the common name as the user.
	CA *CA
	// Etcd holds its objects.
	Etcd *Etcd

	dir        string
	port       *Port
	ownsEtcd   bool
	adminToken string
	client     *rest.RESTClient
	names      atomic.Int64
}

// StartKube starts a server and waits until it is ready. The caller must Close it.
func StartKube(options KubeOptions) (*Kube, error) {
	dir, err := os.MkdirTemp("", "leasehold-kube-")
	if err != nil {
		return nil, err
	}
	k := &Kube{dir: dir, Etcd: options.Etcd, adminToken: rand.Text()}
	if err = k.configure(options.Flags); err == nil {
		err = k.Start()
	}
	if err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

func (k *Kube) configure(flags []string) (err error) {
	if k.program, err = KubeBinary(); err != nil {
		return err
	}
	if k.Etcd == nil {
		if k.Etcd, err = StartEtcd(EtcdOptions{}); err != nil {
			return err
		}
		k.ownsEtcd = true
	}
	if k.port, err = ReservePort(); err != nil {
		return err
	}
	if k.CA, err = NewCA(k.dir); err != nil {
		return err
	}
	serving, err := k.CA.Issue("kube-apiserver")
	if err != nil {
		return err
	}
	tokens := filepath.Join(k.dir, "tokens.csv")
	if err := os.WriteFile(tokens, []byte(k.adminToken+",admin,admin,system:masters\n"), 0o600); err != nil {
		return err
	}
	var etcdURLs []string
	for _, m := range k.Etcd.Members {
		etcdURLs = append(etcdURLs, m.URL())
	}
	k.Addr, k.logFile = k.port.Addr(), filepath.Join(k.dir, "log")
	k.args = append([]string{
		"--etcd-servers=" + strings.Join(etcdURLs, ","),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", k.port.Number),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--cert-dir=" + k.dir, "--tls-cert-file=" + serving.CertFile, "--tls-private-key-file=" + serving.KeyFile,
		"--client-ca-file=" + k.CA.File, "--token-auth-file=" + tokens, "--authorization-mode=RBAC",
		"--service-account-key-file=" + serving.KeyFile, "--service-account-signing-key-file=" + serving.KeyFile,
		"--service-account-issuer=https://localhost",
	}, flags...)
	admin := dynamic.ConfigFor(k.Admin())
	admin.QPS, admin.WarningHandler = -1, rest.NoWarnings{}
	admin.Dial = new(net.Dialer).DialContext // keeps the transport out of client-go's shared cache
	k.client, err = rest.UnversionedRESTClientFor(admin)
	return err
}

// Start starts a stopped server on its old port, and waits until it is ready.
func (k *Kube) Start() error {
	if err := k.launch(); err != nil {
		return err
	}
	return k.awaitReady(func(ctx context.Context) error {
		return k.client.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

// Close kills the server, and its etcd unless that was given, and removes their data.
func (k *Kube) Close() {
	k.Kill()
	if k.ownsEtcd {
		k.Etcd.Close()
	}
	if k.port != nil {
		k.port.Release()
	}
	_ = os.RemoveAll(k.dir)
}

// Admin returns a new configuration for a user who may do anything.
func (k *Kube) Admin() *rest.Config { return k.config(k.adminToken) }

func (k *Kube) config(token string) *rest.Config {
	return &rest.Config{Host: "https://" + k.Addr, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAFile: k.CA.File}}
}

// Do sends a request as the admin, with in and out as JSON; either may be nil.
// A PATCH is a merge patch. A refusal is one of apimachinery's status errors.
func (k *Kube) Do(method, path string, in, out any) error {
	request := k.client.Verb(method).RequestURI(path).MaxRetries(0).Timeout(patience)
	if method == http.MethodPatch {
		request.SetHeader("Content-Type", "application/merge-patch+json")
	}
	if in != nil {
		body, err := json.Marshal(in)
		if err != nil {
			return err
		}
		request.Body(body)
	}
	result := request.Do(context.Background())
	if reply, err := result.Raw(); err == nil && out != nil {
		return json.Unmarshal(reply, out)
	}
	return result.Error()
}

// Path returns the URL path of a namespaced resource such as "leases" or
// "configmaps", or of one object if name is not empty.
func Path(resource, namespace, name string) string {
	prefix := "/api/v1"
	if group := apiGroups[resource]; group != "" {
		prefix = "/apis/" + group + "/v1"
	}
	return strings.TrimSuffix(prefix+"/namespaces/"+namespace+"/"+resource+"/"+name, "/")
}

var apiGroups = map[string]string{"leases": "coordination.k8s.io", "endpointslices": "discovery.k8s.io", "roles": rbacGroup, "rolebindings": rbacGroup}

// object is a JSON object. Writing manifests as such keeps the API types from being linked.
type object = map[string]any

// Namespace creates a namespace and returns its name.
func (k *Kube) Namespace() (string, error) {
	name := k.uniqueName("test")
	return name, k.CreateNamespace(name)
}

// CreateNamespace creates the namespace of the given name.
func (k *Kube) CreateNamespace(name string) error {
	return k.Do(http.MethodPost, "/api/v1/namespaces", object{"metadata": object{"name": name}}, nil)
}

func (k *Kube) uniqueName(prefix string) string { return fmt.Sprint(prefix, "-", k.names.Add(1)) }

// Kubeconfig writes config's server, credentials and impersonated user to a
// file that lasts until Close. Its context's namespace may be empty.
func (k *Kube) Kubeconfig(config *rest.Config, namespace string) (file string, err error) {
	content, err := json.Marshal(object{
		"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"contexts": []object{{"name": "test", "context": object{"cluster": "test", "user": "test", "namespace": namespace}}},
		"clusters": []object{{"name": "test", "cluster": object{
			"server": config.Host, "certificate-authority": config.CAFile, "certificate-authority-data": config.CAData,
		}}},
		"users": []object{{"name": "test", "user": object{
			"token": config.BearerToken, "tokenFile": config.BearerTokenFile, "as": config.Impersonate.UserName,
			"client-certificate": config.CertFile, "client-key": config.KeyFile,
		}}},
	})
	if err != nil {
		return "", err
	}
	file = filepath.Join(k.dir, k.uniqueName("kubeconfig"))
	return file, os.WriteFile(file, content, 0o600)
}

// Via returns a copy of config that connects to addr, such as a TCP relay's.
func Via(config *rest.Config, addr string) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host = "https://" + addr
	return config
}
