// Package flagtype has the kinds of flag that several verbs take.
package flagtype

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leasehold/leasehold/internal/timing"
)

// Duration is read like the timings. An empty one leaves the default.
func Duration(value *time.Duration) pflag.Value { return (*duration)(value) }

type duration time.Duration

func (d *duration) Type() string { return "duration" }

// String gives zero as "0", for which help shows no default.
func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) (err error) {
	if strings.TrimSpace(text) != "" {
		*(*time.Duration)(d), err = timing.ParseDuration(text)
	}
	return err
}

// Output is the flag -o.
type Output struct{ JSON bool }

// AddOutput gives cmd the flag -o.
func AddOutput(cmd *cobra.Command) *Output {
	o := new(Output)
	cmd.Flags().VarP(o, "output", "o", "the `FORMAT`: text or json")
	// It fails only for a flag that doesn't exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return o
}

func (o *Output) Type() string { return "format" }

func (o *Output) String() string {
	if o.JSON {
		return "json"
	}
	return "text"
}

func (o *Output) Set(text string) error {
	format := strings.ToLower(strings.TrimSpace(text))
	if format != "text" && format != "json" {
		return errors.New("use text or json")
	}
	o.JSON = format == "json"
	return nil
}
