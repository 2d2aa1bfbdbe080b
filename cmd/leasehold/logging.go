package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
)

var logLevels = []string{"debug", "info", "warn", "error", "off"}

type logFlags struct {
	level  string
	json   bool
	logger hclog.Logger
}

func (f *logFlags) bind(root *cobra.Command) {
	root.PersistentFlags().StringVar(&f.level, "log-level", "info", "the least `LEVEL` to log: "+strings.Join(logLevels, ", "))
	root.PersistentFlags().BoolVar(&f.json, "log-json", false, "log one JSON object a line")
	complete(root, "log-level", logLevels...)
}

func (f *logFlags) start(cmd *cobra.Command) error {
	level := hclog.LevelFromString(strings.Replace(strings.ToLower(f.level), "warning", "warn", 1))
	if level == hclog.NoLevel {
		return fmt.Errorf("--log-level %q is unknown; use one of %s", f.level, strings.Join(logLevels, ", "))
	}
	logTo := func(output io.Writer) hclog.Logger {
		return hclog.New(&hclog.LoggerOptions{Name: "leasehold", Level: level, JSONFormat: f.json, Output: output})
	}
	f.logger = logTo(os.Stderr)
	if isRun(cmd) {
		stderr := &queuedWriter{to: os.Stderr, direct: f.logger}
		f.logger = logTo(stderr)
		cmd.SetErr(stderr)
		if err := stderr.captureStderr(); err != nil {
			return fmt.Errorf("queue standard error: %w", err)
		}
	}
	// client-go would write to standard error by itself, in a format of its own.
	debug := f.logger.Named("client-go").StandardWriter(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug})
	klog.SetSlogLogger(slog.New(slog.NewTextHandler(debug, nil)))
	return nil
}
