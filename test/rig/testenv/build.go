// Package testenv starts real etcd and kube-apiserver processes on loopback for
// tests, the demo and the benchmarks. What it builds or installs is cached in
// the directory "leasehold" under [os.UserCacheDir].
package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Root returns the directory of the checkout that this program was built from.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

var builds sync.Map // [directory, package and flags] → func() (string, error)

// Build compiles the main package in dir, which is relative to [Root] and may
// be in a nested module, and returns the path of the program. A process builds
// each program once, with the flags of go build that are given.
func Build(dir string, flags ...string) (string, error) { return BuildIn(dir, ".", flags...) }

// BuildIn is like [Build] for a package that the module in dir depends on.
func BuildIn(dir, pkg string, flags ...string) (string, error) {
	what := pkg + strings.Join(flags, " ")
	build, _ := builds.LoadOrStore([2]string{dir, what}, sync.OnceValues(func() (string, error) {
		dir := filepath.Join(Root(), dir)
		// The Go tool itself knows whether the program is up to date.
		return withCacheEntry(filepath.Base(dir)+"-"+digest([]byte(dir+what)), func(entry string) (string, error) {
			program := filepath.Join(entry, filepath.Base(dir))
			return program, goBuild(dir, pkg, program, flags...)
		})
	}))
	return build.(func() (string, error))()
}

// etcdBinary returns the path of etcd, building it on first use.
func etcdBinary() (string, error) {
	if program := os.Getenv("LEASEHOLD_ETCD"); program != "" {
		return program, nil
	}
	module := filepath.Join(Root(), "tools", "etcd")
	versions, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	return installed("etcd-"+digest(versions), "etcd", func(entry string) error {
		return goBuild(module, "go.etcd.io/etcd/server/v3", filepath.Join(entry, "etcd"))
	})
}

func goBuild(dir, pkg, program string, flags ...string) error {
	// Leaving out debug information halves the time to link.
	_, err := output("go", slices.Concat([]string{"build", "-C", dir, "-ldflags=-s -w", "-o", program}, flags, []string{pkg})...)
	return err
}
