package testenv

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// releasedCommit is the release that users upgrade from.
const releasedCommit = "228550144e4818fe36f3aad0d6005e962748d9cb"

// Release returns a directory that holds the released source, from the checkout's history.
func Release() (string, error) {
	module, err := installed("release-"+releasedCommit, "go.mod", func(entry string) error {
		archive := filepath.Join(entry, "source.tar")
		if err := os.MkdirAll(entry, 0o750); err != nil {
			return err
		}
		if _, err := output("git", "-C", Root(), "archive", "--output", archive, releasedCommit); err != nil {
			return fmt.Errorf("the tests of the upgrade need the released commit in the checkout's history; "+
				"in a shallow clone, run git fetch --unshallow: %w", err)
		}
		_, err := output("tar", "-xf", archive, "-C", entry)
		return err
	})
	return filepath.Dir(module), err
}

// BuildOnRelease compiles the main package in dir on the released source, with today's
// version of the given files and directories laid over it. All are relative to [Root].
func BuildOnRelease(dir string, todays ...string) (string, error) {
	release, err := Release()
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, top := range todays {
		if err := fs.WalkDir(os.DirFS(Root()), top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				overlay.Replace[filepath.Join(release, path)] = filepath.Join(Root(), path)
			}
			return err
		}); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	return withCacheEntry("released-"+digest([]byte(Root()+dir)), func(entry string) (string, error) {
		list, program := entry+".json", filepath.Join(entry, filepath.Base(dir))
		if err := os.WriteFile(list, text, 0o600); err != nil {
			return "", err
		}
		return program, goBuild(release, "./"+dir, program, "-overlay", list)
	})
}
