//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

// pod runs args as a container would: as PID 1, with the service account's files and
// no kubeconfig. It gets SIGTERM when the file "deleted" appears.
func (s *shop) pod(args ...string) *process {
	// The first line keeps the mount from ever reaching the real system.
	const enter = `[ $$ = 1 ] || exit
account=/var/run/secrets/kubernetes.io/serviceaccount
(until [ -e deleted ]; do sleep 0.1; done; kill 1) &
mount -n -t tmpfs tmpfs /var/run && mkdir -p $account && cp token namespace ca.crt $account && exec "$@"`
	isolated := []string{"--map-root-user", "--pid", "--mount-proc", "--kill-child"}
	if said, err := s.program("unshare", append(isolated, "true")...).CombinedOutput(); err != nil {
		testenv.Lacks(s.t, fmt.Sprintf("a PID namespace with its own /proc (%v: %s)", err, said))
	}

	authority, err := os.ReadFile(server.CA.File)
	require.NoError(s.t, err)
	s.write("ca.crt", string(authority))
	s.write("token", s.config.BearerToken)
	s.write("namespace", s.namespace)
	host, port, err := net.SplitHostPort(server.Addr)
	require.NoError(s.t, err)
	return s.launch(s.with("KUBECONFIG=", "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port).
		program("unshare", slices.Concat(isolated, []string{"sh", "-c", enter, "sh"}, args)...))
}

// commandOf is leasehold's command line in an example, moved to a free loopback port.
func commandOf(t *testing.T, manifest string) []string {
	type container struct{ Command []string }
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers     []container
					InitContainers []container `yaml:"initContainers"`
				}
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &deployment))
	pod := deployment.Spec.Template.Spec
	command := slices.Concat(pod.InitContainers, pod.Containers)[0].Command
	command[slices.Index(command, "--listen")+1] = "127.0.0.1:0"
	return command
}

func TestServerAcceptsEveryExampleManifest(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	files, err := filepath.Glob("../../examples/manifests/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		if name := filepath.Base(file); name != "role.yaml" { // newShop has applied it.
			s.apply(example(t, name))
		}
	}
}

func TestExampleDeploymentAsPID1(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	p := s.pod(append(commandOf(t, example(t, "deployment.yaml")), "sh", "-c", "trap 'exit 7' TERM; echo ready; sleep 600 & wait")...)
	p.says("(?m)^ready")
	assert.Contains(t, p.String(), "lock=lease/"+s.namespace+"/billing")
	s.write("deleted", "")
	p.exits(7)
	assert.Empty(t, s.lease().Spec.HolderIdentity)
}

func TestExampleSidecarAsPID1(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	p := s.pod(commandOf(t, example(t, "sidecar.yaml"))...)
	p.says("acquired the lock")
	_, body := get(t, p.says(`address=(\S+)`)[0], "/leader")
	assert.Contains(t, body, "leading with token")
	s.write("deleted", "")
	p.exits(0)
}

func TestPID1ReapsOrphans(t *testing.T) {
	t.Parallel()
	// One orphan is the command's, and one is from outside it, as of an exec probe.
	// A zombie would keep its place in /proc.
	const command = `(sleep 600 & echo $! >>orphans); for pid in $(cat orphans); do kill $pid; while [ -e /proc/$pid ]; do sleep 0.02; done; done`
	newShop(t).pod("sh", "-c", `(sleep 600 & echo $! >orphans); exec leasehold run --lock lease/billing -- sh -c "$0"`, command).exits(0)
}

// pid1 is the pod's first process, as seen from outside.
func (p *process) pid1() int {
	all, err := procfs.AllProcs()
	require.NoError(p.t, err)
	i := slices.IndexFunc(all, func(child procfs.Proc) bool {
		stat, err := child.Stat()
		return err == nil && stat.PPID == p.PID()
	})
	require.GreaterOrEqual(p.t, i, 0)
	return all[i].PID
}

func TestPID1PassesOnAnImagesStopSignal(t *testing.T) {
	t.Parallel()
	const systemdHalt = 37 // SIGRTMIN+3
	p := newShop(t).pod("leasehold", "run", "--lock", "lease/billing", "--", "sh", "-c", "trap 'exit 7' 37; echo ready; sleep 600 & wait")
	p.says("(?m)^ready")
	require.NoError(t, syscall.Kill(p.pid1(), syscall.Signal(systemdHalt)))
	p.exits(7)
}

func TestKilledContainerIsTakenOverAtOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	p := s.pod(append(strings.Fields("leasehold run --identity a "+endless+billing+"--"), script, "stubborn", "escape")...)
	s.noted("a working")
	require.NoError(t, syscall.Kill(p.pid1(), syscall.SIGKILL))
	s.candidate("b", endless, "obey")
	s.handedOver()
}
