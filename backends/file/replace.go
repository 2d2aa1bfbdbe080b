package file

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/leasehold/leasehold/election/driver"
)

const (
	draftsSuffix = ".leasehold"
	draftPrefix  = "leasehold-draft-"
	// maxSize is far above the greatest record.
	maxSize = 8 * driver.MaxData
)

func draftsOf(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+draftsSuffix)
}

func contentOf(data []byte) content {
	sum := sha256.Sum256(data)
	return content{data, driver.Version{Tag: string(sum[:])}}
}

// read takes an empty file for none, and refuses one that a takeover shouldn't overwrite.
func read(path string) (content, error) {
	foreign := func(what string) (content, error) {
		return content{}, fmt.Errorf("%s %s, so it is left alone; give the lock a path of its own", path, what)
	}
	var data []byte
	info, err := os.Lstat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		return foreign("is a directory, a link or a device")
	case info.Size() > maxSize:
		return foreign("is too large to be a lock")
	default:
		data, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return content{}, nil
	} else if err != nil {
		return content{}, err
	}
	if !bytes.HasPrefix(data, []byte(`{"leasehold":`)) {
		if _, err := os.Lstat(draftsOf(path)); err != nil {
			return foreign("holds something other than a lock")
		}
	}
	return contentOf(data), nil
}

// replace is a compare-and-swap that holds no lock, as a writer that was paused with one
// would keep out everybody else. A writer makes a draft, removes all other drafts, compares,
// and renames its own into place. Of two writers, at least one finds the other's draft: either
// it removes that, so that the rename fails, or it was too late and its comparison fails.
func replace(ctx context.Context, path, tag string, data []byte, creating func()) error {
	for ctx.Err() == nil {
		old, err := compare(path, tag)
		if err != nil {
			return err
		}
		// A power cut ends every candidate, so only a new token has to outlive it.
		durable := driver.DecodeKV(old).Token != driver.DecodeKV(data).Token
		if err := tryReplace(path, tag, data, durable, creating); !errors.Is(err, errRevoked) {
			return err
		}
	}
	return ctx.Err()
}

var errRevoked = errors.New("another writer removed the draft")

func compare(path, tag string) ([]byte, error) {
	found, err := read(path)
	if err == nil && found.version.Tag != tag {
		err = driver.ErrConflict
	}
	return found.data, err
}

func tryReplace(path, tag string, data []byte, durable bool, creating func()) error {
	drafts := draftsOf(path)
	if err := makeDrafts(drafts); err != nil {
		return err
	}
	draft := filepath.Join(drafts, draftPrefix+rand.Text())
	defer os.Remove(draft)
	writeErr := writeDraft(draft, data, durable)
	// Even if the disk is full: what killed writers left may be the reason.
	if err := errors.Join(writeErr, revokeOthers(draft)); err != nil {
		return err
	}
	if _, err := compare(path, tag); err != nil {
		return err
	}
	if tag == "" {
		creating()
	}
	switch err := os.Rename(draft, path); {
	case errors.Is(err, fs.ErrNotExist):
		return errRevoked
	case err != nil || !durable:
		return err
	}
	if err := syncDirectory(filepath.Dir(path)); err != nil {
		// Not wrapped: a denial would promise that nothing was written.
		return errors.New("the write may not outlive a power cut: " + err.Error())
	}
	return nil
}

func makeDrafts(dir string) error {
	if err := os.Mkdir(dir, 0o777); !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s must be a directory of the lock's own; remove it", dir)
	}
	return err
}

func writeDraft(name string, data []byte, durable bool) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && durable {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func revokeOthers(own string) error {
	dir, name := filepath.Split(own)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != name && strings.HasPrefix(entry.Name(), draftPrefix) {
			if err := os.Remove(dir + entry.Name()); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return err
}

func syncDirectory(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
