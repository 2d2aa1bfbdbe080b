package testenv

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

// installed returns the path of a file in a cache entry, which install fills
// unless an earlier call succeeded.
func installed(name, file string, install func(entry string) error) (string, error) {
	return withCacheEntry(name, func(entry string) (string, error) {
		path, complete := filepath.Join(entry, file), filepath.Join(entry, ".complete")
		if fileutil.Exist(complete) && fileutil.Exist(path) {
			return path, nil
		}
		if err := os.RemoveAll(entry); err != nil {
			return "", err
		}
		if err := install(entry); err != nil {
			return "", err
		}
		return path, os.WriteFile(complete, nil, 0o600)
	})
}

// withCacheEntry holds a file lock around use, because test packages run in parallel.
func withCacheEntry(name string, use func(entry string) (string, error)) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	entry := filepath.Join(cache, "leasehold", name)
	if err := os.MkdirAll(filepath.Dir(entry), 0o750); err != nil {
		return "", err
	}
	lock, err := fileutil.LockFile(entry+".lock", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	path, err := use(entry)
	return path, errors.Join(err, lock.Close())
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:6])
}
