package fleet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"github.com/leasehold/leasehold/test/rig/clientgo38"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// Program is a worker built on one library.
type Program string

// The workers. Of client-go's, only ClientGoOld has more than Lease locks.
// ClientGoGated has Recovery, and takes its steps through the WriteGate.
const (
	Leasehold     Program = "leasehold"
	KubeOnly      Program = "leasehold-kube"
	EtcdOnly      Program = "leasehold-etcd"
	Released      Program = "leasehold-released"
	ClientGo      Program = "client-go"
	ClientGoOld   Program = "client-go-v0.23"
	ClientGoGated Program = "client-go-v0.38"
	Concurrency   Program = "concurrency"
)

// Build returns the path of the program. The first call may take minutes.
func (p Program) Build() (string, error) {
	switch p {
	case Leasehold:
		return testenv.Build("test/rig/worker/leasehold")
	case KubeOnly:
		return testenv.Build("test/rig/worker/leasehold/kubeonly")
	case EtcdOnly:
		return testenv.Build("test/rig/worker/leasehold/etcdonly")
	case Released:
		return buildReleased()
	case ClientGo:
		return testenv.Build("test/peers/clientgo")
	case ClientGoOld:
		return testenv.BuildIn("test/peers/v0.23", "github.com/leasehold/leasehold/test/peers/clientgo")
	case ClientGoGated:
		return buildClientGoGated()
	case Concurrency:
		return testenv.Build("test/peers/concurrency")
	}
	return "", fmt.Errorf("unknown worker program %q", p)
}

// The released library gets today's protocol, and today's dependencies, which are compiled already.
var buildReleased = sync.OnceValues(func() (string, error) {
	return testenv.BuildOnRelease("test/rig/worker/released", "go.mod", "go.sum", "test/rig")
})

var buildClientGoGated = sync.OnceValues(func() (string, error) {
	ungated, err := testenv.Build("test/peers/clientgo")
	if err != nil {
		return "", err
	}
	program := ungated + "-v0.38"
	// Test packages run in parallel.
	lock, err := fileutil.LockFile(program+".lock", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	_, err = clientgo38.Go(context.Background(), filepath.Join(testenv.Root(), "test/peers/clientgo"), "build", "-ldflags=-s -w", "-o", program, ".")
	return program, err
})
