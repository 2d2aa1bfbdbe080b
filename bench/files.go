package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/leasehold/leasehold/bench/internal/report"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

const resultsFile = "results.json"

// earlierResults also makes the directory, to fail before the run rather than after.
func (o *options) earlierResults() (results *report.Results, err error) {
	results = new(report.Results)
	if o.out, err = filepath.Abs(o.out); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(o.out, 0o750); err != nil || !o.keep {
		return results, err
	}
	data, err := os.ReadFile(filepath.Join(o.out, resultsFile))
	if err == nil {
		err = json.Unmarshal(data, results)
	}
	if err != nil {
		return nil, fmt.Errorf("-keep needs the %s of an earlier run in %s: %w", resultsFile, o.out, err)
	}
	return results, nil
}

func (s *session) save() error {
	data, err := json.MarshalIndent(s.results, "", " ")
	if err != nil {
		return err
	}
	return errors.Join(write(s.out, resultsFile, data), write(s.out, "report.md", []byte(s.results.Markdown())), writePlots(s.results, s.out))
}

// marker ends the part of docs/performance.md that people write.
const marker = "<!-- The rest is written by `make bench ARGS=-publish`. -->\n"

func publish(results *report.Results) error {
	docs := filepath.Join(testenv.Root(), "docs")
	page, err := os.ReadFile(filepath.Join(docs, "performance.md"))
	if err != nil {
		return err
	}
	prose, _, found := strings.Cut(string(page), marker)
	if !found {
		return fmt.Errorf("docs/performance.md lacks the line %q; put it where the tables begin", marker)
	}
	return errors.Join(write(docs, "performance.md", []byte(prose+marker+"\n"+results.Markdown())), writePlots(results, docs))
}

func writePlots(results *report.Results, dir string) error {
	plots, err := results.Plots()
	for name, svg := range plots {
		err = errors.Join(err, write(filepath.Join(dir, "img"), name, svg))
	}
	return err
}

func write(dir, name string, data []byte) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), data, 0o644)
}
