//go:build !linux && !darwin

package file

import (
	"errors"
	"runtime"
)

func checkFileSystem(dir string) error {
	return errors.Join(errors.New("a file lock needs Linux or macOS"), untrusted(dir, runtime.GOOS))
}
