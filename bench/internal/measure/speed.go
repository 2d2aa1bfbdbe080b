package measure

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

// Speed is how many times real time one healthy candidate runs at, on one core.
type Speed struct{ Simulator, ClientGo float64 }

// SimulatorSpeed runs a test, since client-go needs synctest, which only a test can have.
func (*Rig) SimulatorSpeed(ctx context.Context) (s Speed, err error) {
	test := exec.CommandContext(ctx, "go", "test", "-C", filepath.Join(testenv.Root(), "sim", "conformance"),
		"-vet=off", "-count=1", "-cpu=1", "-v", "-run=^TestOneHealthyCandidateBesideClientGo$", "-speed")
	said, err := test.CombinedOutput()
	if err != nil {
		return s, fmt.Errorf("%s: %w\n%s", test, err, said)
	}
	for name, speed := range map[string]*float64{"leasehold_in_the_simulator": &s.Simulator, "client-go_under_synctest": &s.ClientGo} {
		match := regexp.MustCompile(name + `\n.* (\d+) times real time`).FindSubmatch(said)
		if match == nil {
			return s, fmt.Errorf("%s gave no speed for %s:\n%s", test, name, said)
		}
		*speed, _ = strconv.ParseFloat(string(match[1]), 64) // It is all digits.
	}
	return s, nil
}
