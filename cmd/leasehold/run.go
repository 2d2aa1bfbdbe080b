package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/leasehold/leasehold/backends/multi"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/connect"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/flagtype"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/supervise"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/kubeservice"
	"github.com/leasehold/leasehold/internal/proof"
)

type runFlags struct {
	locks   connect.Flags
	config  election.Config
	listen  string
	service string
	restart bool
	timeout time.Duration
}

func newRun(logging *logFlags) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run --lock LOCK... [flags] [-- COMMAND ARG...]",
		Short: "Run a command only while leading, or be a sidecar",
		Long: `Run waits for the lock, and runs COMMAND while it leads, with LEASEHOLD_TOKEN and
LEASEHOLD_IDENTITY in its environment. It passes signals on, and keeps the lock until
all of the command's processes are gone. If the lock is lost they get SIGTERM, and
SIGKILL half a stop margin later. A handover is a loss with SIGTERM alone.

Without a command it is a sidecar: it campaigns until it is stopped, and --listen
tells the application whether it leads. When stopped it says no at once, and releases
the lock a stop margin later.

The exit status is the command's, or 75 if leadership was lost or handed over, 124 if
--timeout ran out, and 125 for any other failure.`,
		Example: `  # One replica at a time does the billing.
  leasehold run --lock lease/shop/billing -- ./billing --verbose

  # Skip tonight's report if another host is still at it.
  leasehold run --lock etcd/report --endpoints https://etcd-0:2379 --timeout 30s -- ./report.sh

  # Hold both locks while moving from a ConfigMap to a Lease.
  leasehold run -n shop --lock configmap/billing --lock lease/billing -- ./billing

  # The Service billing-leader routes to whichever replica runs the command.
  leasehold run --lock lease/billing --address "$POD_IP:8080" --service billing-leader -- ./billing

  # A sidecar: GET /leader answers 200 or 503.
  leasehold run --lock lease/billing --listen :4040`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch dash := cmd.ArgsLenAtDash(); {
			case dash != 0 && len(args) > 0:
				return errors.New("there is an argument that belongs to no flag; put -- before the command, and --lock before each lock")
			case dash == 0 && len(args) == 0:
				return errors.New("there is no command after --; add one, or leave -- out to be a sidecar")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return f.run(args, logging.logger) },
	}
	bindLocks(cmd, &f.locks)
	flags := cmd.Flags()
	flags.StringVar(&f.config.Identity, "identity", "", "the `NAME` that people see for this candidate (default the host name)")
	flags.StringVar(&f.config.Address, "address", "", "the `HOST:PORT` at which others reach this replica, which they are told while it leads")
	flags.IntVar(&f.config.Priority, "priority", 0, "the healthy candidate with the highest `NUMBER` comes to lead")
	flags.StringVar(&f.service, "service", "", "point this Kubernetes Service, `[NAMESPACE/]NAME`, at --address while leading")
	flags.StringVar(&f.listen, "listen", "", "serve /healthz, /leader, /status and /metrics on this `ADDRESS`, such as :4040")
	flags.BoolVar(&f.restart, "restart", false, "after a loss or a handover, campaign again instead of exiting 75")
	flags.Var(flagtype.Duration(&f.timeout), "timeout", "exit 124 after waiting this long for a live holder or for the store (default no limit)")
	f.config.BindFlags(flags)
	return cmd
}

func (f *runFlags) run(args []string, logger hclog.Logger) error {
	if err := supervise.ActAsInit(); err != nil {
		return err
	}
	supervise.SurviveOutput()
	// Neither a command nor a sidecar's application dies with this process.
	proof.Withhold()

	f.config.Logger = logger
	config, err := f.config.Resolve()
	if err != nil {
		return err
	}
	c := &candidate{config: config, timeout: f.timeout, restart: f.restart || len(args) == 0}
	if len(args) > 0 {
		if c.command, err = supervise.Find(args); err != nil {
			return err
		}
	}
	lock, err := f.lock()
	if err != nil {
		return err
	}
	if c.elector, err = election.New(lock, config); err != nil {
		return err
	}
	if f.service != "" {
		if c.service, err = f.openService(config); err != nil {
			return fmt.Errorf("--service %q: %w", f.service, err)
		}
	}
	if f.listen != "" {
		if c.command == nil {
			c.sidecar = &sidecar{elector: c.elector, margin: timingsOf(config).StopMargin()}
		}
		if err := c.serve(f.listen, logger); err != nil {
			return fmt.Errorf("--listen %q: %w; give a free address such as :4040 or 127.0.0.1:4040", f.listen, err)
		}
	} else if c.command == nil && c.service == nil {
		logger.Warn("there is no command and no --listen, so this holds the lock and does nothing else")
	}
	return c.campaign()
}

func (f *runFlags) openService(config election.Config) (*kubeservice.Service, error) {
	if config.Address == "" {
		return nil, errors.New("it needs --address, with the pod's IP and a port")
	}
	cluster, err := f.locks.Cluster()
	if err != nil {
		return nil, err
	}
	namespace, name, qualified := strings.Cut(strings.TrimSpace(f.service), "/")
	if !qualified {
		namespace, name = cluster.Namespace(), namespace
	}
	return kubeservice.New(cluster.Config(), namespace, name, config)
}

func (f *runFlags) lock() (election.Lock, error) {
	given, err := f.locks.Locks()
	if err != nil {
		return nil, err
	}
	if len(given) == 1 {
		return given[0], nil
	}
	locks := make([]election.Lock, len(given))
	for i, lock := range given {
		locks[i] = lock
	}
	return multi.New(locks...)
}
