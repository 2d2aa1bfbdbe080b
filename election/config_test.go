package election_test

import (
	"flag"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
)

func TestNewRefusesBadInput(t *testing.T) {
	lock := memory.New("x")
	for want, c := range map[string]struct {
		lock election.Lock
		cfg  election.Config
	}{
		"a lock is nil":                  {nil, election.Config{}},
		"make it with a backend":         {(*memory.Lock)(nil), election.Config{}},
		"without control characters":     {lock, election.Config{Identity: "pod-0\n"}},
		"must be UTF-8":                  {lock, election.Config{Identity: "\xff"}},
		"has 513 bytes":                  {lock, election.Config{Identity: strings.Repeat("a", 513)}},
		"RetryPeriod (-1s) must be":      {lock, election.Config{RetryPeriod: -time.Second}},
		"RenewDeadline (20s) must be sh": {lock, election.Config{LeaseDuration: 15 * time.Second, RenewDeadline: 20 * time.Second}},
	} {
		_, err := election.New(c.lock, c.cfg)
		require.ErrorContains(t, err, want)
	}
}

func TestIdentityDefaultsToTheHostName(t *testing.T) {
	host, err := os.Hostname()
	require.NoError(t, err)
	e, err := election.New(memory.New("x"), election.Config{})
	require.NoError(t, err)
	require.Equal(t, host, e.Status().Identity)
}

func TestLeaseDurationAloneWorksAndIsLogged(t *testing.T) {
	for lease, want := range map[time.Duration]string{
		5 * time.Second:  "lease_duration=5s renew_deadline=3.333s retry_period=666ms",
		60 * time.Second: "lease_duration=1m0s renew_deadline=40s retry_period=2s",
	} {
		synctest.Test(t, func(t *testing.T) {
			a := startWith(t, memory.New("x"), election.Config{LeaseDuration: lease}, (*election.Elector).Run, untilCancelled)
			pass(10 * lease)
			require.Equal(t, 1, a.termCount())
			first, _, _ := strings.Cut(a.log.String(), "\n")
			require.Contains(t, first, want)
		})
	}
}

func TestBindFlags(t *testing.T) {
	const variable, lease = "LEADER_ELECTION_LEASE_DURATION", "--leader-election-lease-duration="
	cases := map[string]struct {
		env     string
		args    []string
		want    time.Duration
		wantErr []string
	}{
		"unset changes nothing":      {want: 30 * time.Second},
		"empty is unset":             {env: " ", args: []string{lease}, want: 30 * time.Second},
		"variable beats default":     {env: " 1m30s ", want: 90 * time.Second},
		"flag beats variable":        {env: "40s", args: []string{lease + "50s"}, want: 50 * time.Second},
		"flag beats a bad variable":  {env: "40", args: []string{lease + "50s"}, want: 50 * time.Second},
		"empty flag leaves variable": {env: "40s", args: []string{lease}, want: 40 * time.Second},
		"bare number in a variable":  {env: "15", wantErr: []string{variable, `write "15s"`}},
		"bare number in a flag":      {args: []string{lease + "15"}, wantErr: []string{"leader-election-lease-duration", `write "15s"`}},
		"zero":                       {env: "0s", wantErr: []string{variable, "more than zero"}},
		"timings that don't fit": {
			env: "15s", args: []string{"--leader-election-renew-deadline=20s"},
			wantErr: []string{"LeaseDuration is from " + variable, "RenewDeadline is from --leader-election-renew-deadline"},
		},
	}
	type flagSet interface {
		election.FlagSet
		Parse([]string) error
		SetOutput(io.Writer)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Setenv(variable, c.env)
			for _, flags := range []flagSet{flag.NewFlagSet("", flag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)} {
				flags.SetOutput(io.Discard)
				cfg := election.Config{LeaseDuration: 30 * time.Second}
				cfg.BindFlags(flags)
				err := flags.Parse(c.args)
				if err == nil {
					cfg, err = cfg.Resolve()
				}
				for _, want := range c.wantErr {
					require.ErrorContains(t, err, want)
				}
				if c.wantErr == nil {
					require.NoError(t, err)
					require.Equal(t, c.want, cfg.LeaseDuration)
				}
			}
		})
	}
}
