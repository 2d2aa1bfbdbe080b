package measure

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// Footprint is what a program pays for having the library in it.
type Footprint struct {
	Leasehold, ClientGo Program
	Valid, Status       Call
}

// Program is the least one that is elected on a Lease, without debug information.
type Program struct {
	Bytes    int64
	Packages int
}

// Call is the cost of calling a method.
type Call struct {
	Nanoseconds float64
	Allocations int64
}

// Footprint needs no server.
func (*Rig) Footprint(ctx context.Context) (f Footprint, err error) {
	if f.Leasehold, err = weighProgram(ctx, "bench/minimal/leasehold"); err != nil {
		return f, err
	}
	if f.ClientGo, err = weighProgram(ctx, "bench/minimal/clientgo"); err != nil {
		return f, err
	}
	elector, err := election.New(memory.New("bench"), election.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return f, err
	}
	err = elector.RunOnce(ctx, func(_ context.Context, term *election.Term) error {
		f.Valid = timeCall(func(b *testing.B) {
			for b.Loop() {
				term.Valid()
			}
		})
		f.Status = timeCall(func(b *testing.B) {
			for b.Loop() {
				elector.Status()
			}
		})
		return nil
	})
	if err == nil {
		err = context.Cause(ctx)
	}
	return f, err
}

func timeCall(benchmark func(*testing.B)) Call {
	result := testing.Benchmark(benchmark)
	return Call{Nanoseconds: float64(result.T) / float64(result.N), Allocations: result.AllocsPerOp()}
}

func weighProgram(ctx context.Context, dir string) (Program, error) {
	path, err := testenv.Build(dir)
	if err != nil {
		return Program{}, err
	}
	file, err := os.Stat(path)
	if err != nil {
		return Program{}, err
	}
	list := exec.CommandContext(ctx, "go", "list", "-C", filepath.Join(testenv.Root(), dir), "-deps")
	packages, err := list.Output()
	if err != nil {
		return Program{}, fmt.Errorf("%s: %w", list, err)
	}
	return Program{Bytes: file.Size(), Packages: bytes.Count(packages, []byte("\n"))}, nil
}
