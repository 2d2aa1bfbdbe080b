//go:build !linux

package file

import (
	"errors"
	"os"
)

// Without marks, no file counts as new.

func markByte(*os.File, int64) error { return nil }

func byteIsMarked(*os.File, int64) (bool, error) { return false, errors.ErrUnsupported }
