package main

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/simcmd"
)

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	var logging logFlags
	root := &cobra.Command{
		Use:   "leasehold",
		Short: "Leader election on Kubernetes Leases and ConfigMaps, etcd, PostgreSQL or a file",
		Example: `  leasehold run      --lock lease/shop/billing -- ./billing --verbose
  leasehold run      --lock file/report.lock -- ./report
  leasehold status   --lock lease/shop/billing
  leasehold doctor   --lock lease/shop/billing --as system:serviceaccount:shop:billing
  leasehold doctor   -A
  leasehold transfer --lock lease/shop/billing --to billing-2
  leasehold sim list`,
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return logging.start(cmd) },
	}
	root.SetVersionTemplate("leasehold {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)
	logging.bind(root)
	root.AddCommand(newRun(&logging), newStatus(), newDoctor(), newTransfer(), simcmd.New())
	return root
}

func explainFlagError(cmd *cobra.Command, cause error) error {
	err := cause
	// pflag would repeat the whole word, as in -user=root:secret.
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		err = fmt.Errorf("unknown flag -%s; long flags begin with two dashes", unknown.GetSpecifiedName())
	} else if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		err = errors.New("a flag is not of the form --NAME or --NAME=VALUE")
	}
	if _, unknown := errors.AsType[*pflag.NotExistError](cause); unknown && isRun(cmd) {
		return fmt.Errorf("%w; see %s --help, and put -- before the command", err, cmd.CommandPath())
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// version is that of the module, which Go derives from the tag or commit.
func version() string {
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
