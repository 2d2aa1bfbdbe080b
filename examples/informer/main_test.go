package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

type object = map[string]any

// The informer backs off for up to a minute while the server is away.
const patience, tick = 2 * time.Minute, 50 * time.Millisecond

func TestOutsideAPodItAsksForAKubeconfig(t *testing.T) {
	program, err := testenv.Build("examples/informer")
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "give -kubeconfig, and a -namespace")
}

func TestOnARealServer(t *testing.T) {
	testenv.NeedsServers(t)
	server, err := testenv.StartKube(testenv.KubeOptions{})
	require.NoError(t, err)
	defer server.Close()
	namespace, err := server.Namespace()
	require.NoError(t, err)

	t.Run("a shut gate passes reviews and reads, but no write", func(t *testing.T) { testShutGate(t, server, namespace) })
	t.Run("the same informer works on after a restart", func(t *testing.T) { testRestart(t, server, namespace) })
}

func testShutGate(t *testing.T, server *testenv.Kube, namespace string) {
	config := server.Admin()
	config.Wrap(election.NewGate().Transport)
	client, err := dynamic.NewForConfig(config)
	require.NoError(t, err)

	access := object{"user": "someone", "resourceAttributes": object{"namespace": namespace, "verb": "get", "resource": "pods"}}
	for _, review := range []struct {
		group, kind, namespace string
		spec                   object
	}{
		{"authentication.k8s.io", "TokenReview", "", object{"token": config.BearerToken}},
		{"authorization.k8s.io", "SubjectAccessReview", "", access},
		{"authorization.k8s.io", "LocalSubjectAccessReview", namespace, access},
	} {
		resource := schema.GroupVersionResource{Group: review.group, Version: "v1", Resource: strings.ToLower(review.kind) + "s"}
		reply, err := client.Resource(resource).Namespace(review.namespace).Create(t.Context(), &unstructured.Unstructured{Object: object{
			"apiVersion": review.group + "/v1", "kind": review.kind, "spec": review.spec,
		}}, metav1.CreateOptions{})
		require.NoError(t, err, review.kind)
		assert.NotEmpty(t, reply.Object["status"], review.kind)
	}

	gated := client.Resource(configMaps).Namespace(namespace)
	_, err = gated.Create(t.Context(), &unstructured.Unstructured{Object: object{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": object{"name": "refused"},
	}}, metav1.CreateOptions{})
	require.ErrorIs(t, err, election.ErrStandby)
	_, err = gated.Get(t.Context(), "refused", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "reading what was refused: %v", err)
}

func testRestart(t *testing.T, server *testenv.Kube, namespace string) {
	program, err := testenv.Build("examples/informer")
	require.NoError(t, err)
	rules := testenv.Rules{"leases": testenv.AllVerbs, "configmaps": {"list", "watch", "patch"}}
	user, err := server.User(namespace, rules)
	require.NoError(t, err)
	kubeconfig, err := server.Kubeconfig(user.Config(), "")
	require.NoError(t, err)
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer logFile.Close()
	log := func() string {
		text, _ := os.ReadFile(logFile.Name())
		return string(text)
	}
	cmd := exec.Command(program, "-kubeconfig", kubeconfig, "-namespace", namespace, "-leader-election-lease-duration", "4s")
	cmd.Stderr = logFile
	controller, err := proc.Start(cmd)
	require.NoError(t, err)
	defer func() {
		controller.Kill()
		t.Log(log())
	}()
	create := func(name string) {
		require.NoError(t, server.Do(http.MethodPost, testenv.Path("configmaps", namespace, ""),
			object{"metadata": object{"name": name}, "data": object{"a": "", "b": ""}}, nil))
	}
	annotated := func(name string) func() bool {
		return func() bool {
			var stored metav1.PartialObjectMetadata
			err := server.Do(http.MethodGet, testenv.Path("configmaps", namespace, name), nil, &stored)
			return err == nil && stored.Annotations[annotation] == "2"
		}
	}
	lapsed := func() bool {
		text := log()
		return strings.LastIndex(text, "lost the lock") > strings.LastIndex(text, "acquired the lock")
	}

	create("before")
	require.Eventually(t, annotated("before"), patience, tick)

	server.Kill()
	require.Eventually(t, lapsed, patience, tick, "the outage outlasts the term")
	require.NoError(t, server.Start())
	create("after")
	require.Eventually(t, annotated("after"), patience, tick)

	// A server that is down would hide a write without a term. This one takes all but renewals.
	require.NoError(t, user.SetRules(testenv.Rules{"configmaps": rules["configmaps"]}))
	require.Eventually(t, lapsed, patience, tick)
	create("held")
	assert.Never(t, annotated("held"), time.Second, tick, "a write passed without a term")
	require.NoError(t, user.SetRules(rules))
	require.Eventually(t, annotated("held"), patience, tick)

	assert.Equal(t, 1, strings.Count(log(), "starting the informer"))

	require.NoError(t, controller.Terminate())
	require.Eventually(t, controller.Exited, patience, tick)
	assert.NoError(t, controller.Wait())
}
