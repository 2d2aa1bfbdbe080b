// Command bench measures leasehold beside client-go and etcd's concurrency
// package, on a real kube-apiserver and etcd. docs/performance.md explains it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/leasehold/leasehold/bench/internal/measure"
)

func main() {
	o, err := parseOptions(os.Args[1:], os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	// The servers and relays share the processors with what is measured, so let
	// them spend memory instead.
	debug.SetGCPercent(400)
	_ = os.Setenv("GOGC", "400") // fails only for a malformed name

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var servers measure.Servers
	err = run(ctx, o, &servers, os.Args[1:], os.Stdout, os.Stderr)
	servers.Close()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
