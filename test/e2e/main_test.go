// Package e2e_test elects real processes on a real kube-apiserver, etcd and PostgreSQL, and on files.
//
// With LEASEHOLD_FIGURES=N, TestFaults runs N trials at the default timings and
// prints the gaps that it measured, and the test of a slow webhook prints the time led.
package e2e_test

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"testing"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

var (
	kube     *testenv.Kube
	database *testenv.Postgres
	// trials is zero unless figures are wanted.
	trials int
)

func TestMain(m *testing.M) {
	status, err := run(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func run(m *testing.M) (status int, err error) {
	if text := os.Getenv("LEASEHOLD_FIGURES"); text != "" {
		if trials, err = strconv.Atoi(text); err != nil || trials < 1 {
			return 0, fmt.Errorf("LEASEHOLD_FIGURES (%q) must be a number of trials, such as 7", text)
		}
	}
	if flag.Parse(); testing.Short() {
		return m.Run(), nil
	}
	// Compiling beside running elections would starve them.
	for _, program := range []fleet.Program{fleet.Leasehold, fleet.Released, fleet.ClientGo, fleet.ClientGoOld, fleet.ClientGoGated, fleet.Concurrency} {
		if _, err := program.Build(); err != nil {
			return 0, err
		}
	}
	if kube, err = testenv.StartKube(testenv.KubeOptions{}); err != nil {
		return 0, err
	}
	defer kube.Close()
	if database, err = testenv.StartPostgres(); err != nil {
		return 0, err
	}
	defer database.Close()
	defer figures.print()
	return m.Run(), nil
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs servers")
	}
}
