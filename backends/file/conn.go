package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/leasehold/leasehold/election/driver"
)

// conn is a driver.KV whose keys are paths.
type conn struct {
	presence *presence
	running  sync.WaitGroup
}

type content struct {
	data    []byte
	version driver.Version
}

func (c *conn) Read(ctx context.Context, path string) ([]byte, driver.Version, error) {
	found, err := c.call(ctx, "read", path, func() (content, error) { return read(path) })
	return found.data, found.version, err
}

func (c *conn) Write(ctx context.Context, path, tag string, data []byte) (driver.Version, error) {
	written, err := c.call(ctx, "write", path, func() (content, error) {
		return contentOf(data), replace(ctx, path, tag, data, func() { c.presence.creating(path) })
	})
	return written.version, err
}

// call returns when ctx ends, even if the disk hangs. Nobody learns of a record before
// this process has made its presence known.
func (c *conn) call(ctx context.Context, verb, path string, do func() (content, error)) (content, error) {
	var result content
	done := make(chan error, 1)
	c.running.Go(func() {
		err := checkDirectory(filepath.Dir(path))
		if err == nil {
			result, err = do()
		}
		if err == nil && result.data != nil {
			err = c.presence.saw(path)
		}
		done <- err
	})
	select {
	case err := <-done:
		if errors.Is(err, fs.ErrPermission) {
			err = &driver.DeniedError{Verb: verb, Resource: path, Err: err}
		}
		return result, err
	case <-ctx.Done():
		return content{}, ctx.Err()
	}
}

func checkDirectory(dir string) error {
	err := checkFileSystem(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the directory %s doesn't exist; make it, or correct the lock's path", dir)
	}
	return err
}

func untrusted(dir, kind string) error {
	return fmt.Errorf("%s is on a file system (%s) whose locks and renames can't be trusted to exclude a second leader; "+
		"choose a directory on a local disk or a tmpfs, or across machines another kind of lock", dir, kind)
}

func (c *conn) Past(_ context.Context, path string) (driver.Past, error) {
	if !c.presence.wasNew(path) {
		return driver.Past{}, fmt.Errorf("another process may have held the file before it was deleted: %w", errors.ErrUnsupported)
	}
	return driver.Past{}, nil
}

func (c *conn) Notify(ctx context.Context, path string, changed func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	dir := filepath.Dir(path)
	if err := watcher.Add(dir); err != nil {
		return err
	}
	for changed(); ; {
		select {
		case event := <-watcher.Events:
			if event.Name == dir && event.Has(fsnotify.Remove|fsnotify.Rename) {
				return nil
			}
			if filepath.Base(event.Name) == filepath.Base(path) {
				changed()
			}
		case err := <-watcher.Errors:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// close leaves behind a call that the disk doesn't answer, since nothing can interrupt it.
func (c *conn) close() {
	done := make(chan struct{})
	go func() {
		c.running.Wait()
		c.presence.leave()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}
