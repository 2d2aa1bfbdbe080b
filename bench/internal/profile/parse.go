package profile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leasehold/leasehold/internal/percent"
	"github.com/leasehold/leasehold/internal/timing"
)

// Syntax shows every setting that Parse takes.
const Syntax = "p50=1s,p99=6s,side=requests|replies,hang=1%,fail=5%,service=500ms,for=30s,every=10m"

// longest is far above any real latency or pause between spells.
const longest = 24 * time.Hour

// Names lists the built-in profiles.
func Names() []string {
	names := make([]string, len(Builtin))
	for i, p := range Builtin {
		names[i] = p.Name
	}
	return names
}

// Parse reads the name of a built-in profile, or some of the settings in Syntax.
func Parse(text string) (Profile, error) {
	text = strings.TrimSpace(text)
	if i := slices.Index(Names(), text); i >= 0 {
		return Builtin[i], nil
	}
	if !strings.Contains(text, "=") {
		return Profile{}, fmt.Errorf("%q is not a profile; name one of %s, or give settings as in %s", text, strings.Join(Names(), ", "), Syntax)
	}
	var p Profile
	var keys, settings []string
	for setting := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(setting, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		if key == "" && value == "" {
			continue
		}
		if slices.Contains(keys, key) {
			return p, fmt.Errorf("%s is set twice; keep one", key)
		}
		if err := p.set(key, value); err != nil {
			return p, fmt.Errorf("%q: %w", key, err)
		}
		keys, settings = append(keys, key), append(settings, key+"="+strings.Join(strings.Fields(value), ""))
	}
	p.Name = strings.Join(settings, ",")
	if !slices.Contains(keys, "p99") {
		p.P99 = p.P50
	}
	return p, p.check()
}

func (p *Profile) set(key, value string) (err error) {
	durations := map[string]*time.Duration{"p50": &p.P50, "p99": &p.P99, "service": &p.Service, "for": &p.For, "every": &p.Every}
	shares := map[string]*float64{"hang": &p.Hang, "fail": &p.Fail}
	switch {
	case durations[key] != nil:
		if *durations[key], err = timing.ParseDuration(value); *durations[key] > longest {
			err = fmt.Errorf("%s is over the limit of %s; shorten it", value, longest)
		}
	case shares[key] != nil:
		*shares[key], err = percent.ParseShare(value)
	case key != "side":
		err = errors.New("there is no such setting; choose from " + Syntax)
	case value == string(Requests) || value == string(Replies):
		p.Side = Side(value)
	default:
		err = fmt.Errorf("%q is not a side; write %s or %s, or leave it out to slow both", value, Requests, Replies)
	}
	return err
}

func (p *Profile) check() error {
	switch {
	case p.P99 < p.P50:
		return fmt.Errorf("p99 (%s) is below p50 (%s); raise it or swap the two", p.P99, p.P50)
	case p.P50 == 0 && p.P99 != 0:
		return fmt.Errorf("p99 (%s) needs a p50 above zero; add one, as in p50=100ms", p.P99)
	case (p.For == 0) != (p.Every == 0):
		return errors.New("a spell needs both its length and its period; write them like for=30s,every=10m")
	case p.For != 0 && p.For >= p.Every:
		return fmt.Errorf("for (%s) must be shorter than every (%s); leave both out for faults that never stop", p.For, p.Every)
	}
	return nil
}
