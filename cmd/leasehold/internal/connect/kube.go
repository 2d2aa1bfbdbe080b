package connect

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubectl's auth providers
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/lockspec"
)

type kubeFlags struct {
	kubeconfig, context, namespace, as string
	loaded                             *Cluster
}

func (f *kubeFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` (default $KUBECONFIG, ~/.kube/config, or the pod's service account)")
	flags.StringVar(&f.context, "context", "", "the `NAME` of the kubeconfig's context to use")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the `NAMESPACE` of a lock that names none (default the context's, or the pod's)")
	flags.StringVar(&f.as, "as", "", "act as this `USER`, such as system:serviceaccount:NAMESPACE:NAME")
}

// Cluster is a way to one Kubernetes API server, as one user.
type Cluster struct {
	config    *rest.Config
	transport *kube.Transport
	namespace string
	// own is the cluster without --as, or nil if that wasn't given.
	own *Cluster
}

// Server is the address, fit to be shown.
func (c *Cluster) Server() string { return hideLogins(c.config.Host) }

// As is the user who is impersonated, if any.
func (c *Cluster) As() string { return c.config.Impersonate.UserName }

// Own is the cluster with the caller's own permissions, whatever --as says.
func (c *Cluster) Own() *Cluster { return cmp.Or(c.own, c) }

// Session sends requests that aren't a lock's.
func (c *Cluster) Session() *kube.Session { return kube.Open(c.transport) }

// Open returns a Lease or ConfigMap lock.
func (c *Cluster) Open(spec lockspec.Lock) (Lock, error) {
	open := lease.New
	if spec.Kind == lockspec.ConfigMap {
		open = configmap.New
	}
	lock, err := open(c.config, cmp.Or(spec.Namespace, c.namespace), spec.Name, lease.WithTransport(c.transport))
	if err != nil {
		return Lock{}, err
	}
	store := lock.Stores()[0]
	// The backend may have filled in the pod's namespace.
	spec, err = lockspec.Parse(store.Name())
	return Lock{Store: store, Spec: spec, Cluster: c}, err
}

func (f *kubeFlags) cluster() (*Cluster, error) {
	if f.loaded != nil {
		return f.loaded, nil
	}
	config, namespace, err := f.load()
	if err != nil {
		return nil, err
	}
	cluster, err := newCluster(config, namespace, nil)
	if err == nil && f.as != "" {
		config = rest.CopyConfig(config)
		config.Impersonate = rest.ImpersonationConfig{UserName: strings.TrimSpace(f.as)}
		cluster, err = newCluster(config, namespace, cluster)
	}
	f.loaded = cluster
	return cluster, err
}

func newCluster(config *rest.Config, namespace string, own *Cluster) (*Cluster, error) {
	transport, err := kube.NewTransport(config)
	return &Cluster{config: config, transport: transport, namespace: namespace, own: own}, err
}

// load leaves the namespace empty where kubectl would assume "default": replicas
// that guessed differently would each lead.
func (f *kubeFlags) load() (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = f.kubeconfig, nil, false
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})

	raw, err := loader.RawConfig()
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig %s can't be read: %s", files, causeOf(err))
	}
	config, err = loader.ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, "", fmt.Errorf("no cluster is selected in kubeconfig %s, and this doesn't seem to be a pod; give --kubeconfig or --context", files)
	case err != nil:
		return nil, "", fmt.Errorf("kubeconfig %s: %w", files, err)
	}
	config.BearerToken = strings.TrimSpace(config.BearerToken)
	if context := raw.Contexts[cmp.Or(f.context, raw.CurrentContext)]; context != nil {
		namespace = context.Namespace
	}
	return config, strings.TrimSpace(cmp.Or(f.namespace, namespace)), nil
}

// quotable matches the parts of a parser's errors that never repeat the file's
// content. Others do, tokens included, as that for a duplicate name goes on to.
var quotable = regexp.MustCompile(`yaml: (line \d+: )?(did not|could not|found|mapping|block|control|invalid \w+ UTF)[\w ':,<>-]*` +
	`|cannot unmarshal \w+ into Go struct field [\w.-]+|duplicate name "[^"]*"|illegal base64 data` +
	`|no kind "[^"\s]*" is registered for version "[^"\s]*"|is a directory|permission denied`)

func causeOf(err error) string {
	if errors.Is(err, os.ErrNotExist) {
		return "there is no such file; check --kubeconfig"
	}
	return cmp.Or(quotable.FindString(err.Error()), "it is not a kubeconfig in YAML or JSON, with apiVersion v1 and kind Config") + "; correct it, or name another with --kubeconfig"
}
