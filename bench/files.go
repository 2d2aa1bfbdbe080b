package main

import (
	"encoding/json"
	"errors"
	"fmt"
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
	return errors.Join(write(s.out, resultsFile, data), writeReport(s.results, s.out, "report.md"))
}

// writeReport puts the plots in img, beside the page.
func writeReport(results *report.Results, dir, page string) error {
	plots, err := results.Plots()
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
