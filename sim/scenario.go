// Package sim tries elections and rollouts on a virtual clock, without a cluster.
//
// It runs leasehold's own state machine and record codec against simulated
// stores, beside models of client-go's elector. A seed decides everything, so a
// run can always be repeated. docs/simulator.md describes scenario files and what
// the models leave out.
package sim

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/leasehold/leasehold/sim/internal/spec"
)

//go:embed scenarios/*.yaml
var builtins embed.FS

// Scenario says which pods run and what happens to them. It is never modified.
type Scenario struct {
	name string
	spec *spec.Scenario
}

// Builtins lists the names of the scenarios that come with the package.
func Builtins() []string {
	entries, _ := builtins.ReadDir("scenarios") // The compiler has checked that it is there.
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	return names
}

// Load returns the built-in scenario of that name, or else reads that file.
func Load(nameOrFile string) (*Scenario, error) {
	if slices.Contains(Builtins(), nameOrFile) {
		data, err := builtins.ReadFile("scenarios/" + nameOrFile + ".yaml")
		if err != nil {
			return nil, err
		}
		return Read(nameOrFile, bytes.NewReader(data))
	}
	file, err := os.Open(nameOrFile)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(nameOrFile, `./\`) {
		return nil, spec.Unknown("scenario", nameOrFile, Builtins())
	} else if err != nil {
		return nil, fmt.Errorf("reading a scenario: %w", err)
	}
	defer file.Close()
	return Read(nameOrFile, file)
}

// Read parses a scenario. An error starts with name and the line at fault.
func Read(name string, r io.Reader) (*Scenario, error) {
	s, err := spec.Read(name, r)
	if err != nil {
		return nil, err
	}
	return &Scenario{name, s}, nil
}

// Name is the one that it was loaded or read under.
func (s *Scenario) Name() string { return s.name }

// About is its description, in one line.
func (s *Scenario) About() string { return s.spec.About }

// WithSeed returns the same scenario with other luck.
func (s *Scenario) WithSeed(seed uint64) *Scenario {
	clone := s.spec.Clone()
	clone.Seed = seed
	return &Scenario{s.name, clone}
}

// MarshalText writes the scenario as a file that replays it.
func (s *Scenario) MarshalText() ([]byte, error) { return s.spec.YAML(), nil }

// String is the text of MarshalText.
func (s *Scenario) String() string { return string(s.spec.YAML()) }
