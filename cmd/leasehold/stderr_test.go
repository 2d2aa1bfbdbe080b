//go:build linux

package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// unread starts leasehold with a standard error that is full from the start.
func (s *shell) unread(words string, more ...string) *process {
	output, input, err := os.Pipe()
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = output.Close() })
	defer input.Close()
	size, err := unix.FcntlInt(input.Fd(), unix.F_GETPIPE_SZ, 0)
	require.NoError(s.t, err)
	_, err = input.Write(make([]byte, size))
	require.NoError(s.t, err)
	cmd := s.command(words, more...)
	cmd.Stdout, cmd.Stderr = input, input
	return s.launch(cmd)
}

func TestUnreadLogHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.unread("run --log-level debug"+billing+listen+"-- sh -c", "exit 3").exits(3)
	assert.Empty(t, s.lease().Spec.HolderIdentity, "released")
	s.unread("run" + billing + "-- ./missing").exits(exitRunFailed)

	a := s.unread("run --identity a "+endless+billing+"--", script, "obey")
	s.noted("a working")
	s.unread("run --timeout 1s " + endless + billing + "-- true").exits(exitGaveUp)
	a.signal(syscall.SIGTERM)
	a.exits(128 + 15)
	assert.Empty(t, s.lease().Spec.HolderIdentity, "released")
}

func TestUnreadLogDoesNotHoldUpACredentialPlugin(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	file, err := server.Kubeconfig(s.config, s.namespace)
	require.NoError(t, err)
	config, err := clientcmd.LoadFromFile(file)
	require.NoError(t, err)
	const version = "client.authentication.k8s.io/v1"
	reply := strings.NewReplacer("VERSION", version, "TOKEN", s.config.BearerToken).
		Replace(`echo chatter >&2; echo '{"apiVersion":"VERSION","kind":"ExecCredential","status":{"token":"TOKEN"}}'`)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &api.AuthInfo{Exec: &api.ExecConfig{
			APIVersion: version, Command: "sh", Args: []string{"-c", reply}, InteractiveMode: api.NeverExecInteractiveMode,
		}}
	}
	file = s.write("plugin.yaml", "")
	require.NoError(t, clientcmd.WriteToFile(*config, file))
	s.with("KUBECONFIG=" + file).unread("run" + billing + "-- true").exits(0)
}
