package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leasehold/leasehold/bench/internal/report"
)

const resultsFile = "results.json"

// earlierResults also makes the directory, to fail before the run rather than after.
func (o *options) earlierResults() (results *report.Results, err error) {
	results = new(report.Results)
	if o.out, err = filepath.Abs(o.out); err != nil {
		return nil, err
	}
	if o.publish && !o.keep && len(o.sections) < len(sections) {
		if err := readResults(o.published, new(report.Results)); err != nil {
			return nil, fmt.Errorf("-publish of some sections needs the published figures of the others; run them all: %w", err)
		}
	}
	if err := os.MkdirAll(o.out, 0o750); err != nil || !o.keep {
		return results, err
	}
	if err := readResults(o.out, results); err != nil {
		return nil, fmt.Errorf("-keep needs the %s of an earlier run in %s: %w", resultsFile, o.out, err)
	}
	return results, nil
}

func (s *session) save() error { return writeAll(s.results, s.out, "report.md") }

// publishResults lays this run's sections over those that were published.
func (s *session) publishResults() error {
	sections := map[string]json.RawMessage{}
	for _, dir := range []string{s.published, s.out} {
		if err := readResults(dir, &sections); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	var merged report.Results
	data, err := json.Marshal(sections)
	if err := errors.Join(err, json.Unmarshal(data, &merged)); err != nil {
		return err
	}
	return writeAll(&merged, s.published, "REPORT.md")
}

func readResults[Results any](dir string, into *Results) error {
	path := filepath.Join(dir, resultsFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// writeAll puts the figures and img, with the plots, beside the page.
func writeAll(results *report.Results, dir, page string) error {
	data, err := json.Marshal(results)
	if err != nil {
		return err
	}
	plots, err := results.Plots()
	err = errors.Join(err, write(dir, resultsFile, data))
	for name, svg := range plots {
		err = errors.Join(err, write(filepath.Join(dir, "img"), name, svg))
	}
	return errors.Join(err, write(dir, page, []byte(results.Markdown())))
}

func write(dir, name string, data []byte) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), data, 0o644)
}
