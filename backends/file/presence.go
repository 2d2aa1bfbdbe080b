package file

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// presence tells a new file from a deleted one, by something that can't be deleted. Whoever
// has seen a record marks each directory above it with a lock of the kernel's, which lasts
// until its last connection is closed. Without a mark, nobody is at work under an earlier record.
type presence struct {
	mu    sync.Mutex
	conns int
	dirs  map[string]*os.File
	// marked and isNew are by path.
	marked, isNew map[string]bool
}

func (p *presence) join() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns++; p.conns == 1 {
		p.dirs, p.marked, p.isNew = map[string]*os.File{}, map[string]bool{}, map[string]bool{}
	}
}

func (p *presence) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns--; p.conns == 0 {
		for _, dir := range p.dirs {
			_ = dir.Close()
		}
	}
}

// place is one byte of a directory, chosen by the way from there to the file. So
// containers that mount a directory under different names agree on it.
type place struct {
	dir    string
	offset int64
}

// placesOf starts with the file's own directory. It also goes up the path as it is written,
// since a link on that may be switched to a directory without the file.
func placesOf(path string) ([]place, error) {
	written, name := filepath.Dir(path), filepath.Base(path)
	dir, err := filepath.EvalSymlinks(written)
	if err != nil {
		return nil, err
	}
	places := placesAbove(dir, name)
	if dir != written {
		places = append(places, placesAbove(written, name)...)
	}
	return places, nil
}

func placesAbove(dir, way string) (places []place) {
	for ; ; dir, way = filepath.Dir(dir), filepath.Base(dir)+"/"+way {
		sum := sha256.Sum256([]byte(way))
		if places = append(places, place{dir, int64(binary.BigEndian.Uint64(sum[:]) >> 2)}); dir == filepath.Dir(dir) {
			return places
		}
	}
}

func (p *presence) saw(path string) error {
	p.mu.Lock()
	marked := p.marked[path]
	p.mu.Unlock()
	if marked {
		return nil
	}
	places, err := placesOf(path)
	if err != nil {
		return err
	}
	for i, at := range places {
		// The others matter only if this one is deleted, and may be closed to this user.
		if err := p.mark(at); err != nil && i == 0 {
			return fmt.Errorf("lock the directory %s: %s", at.dir, err.Error())
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.marked[path] = true
	return nil
}

func (p *presence) mark(at place) error {
	opened, err := os.Open(at.dir)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dirs[at.dir] == nil {
		p.dirs[at.dir] = opened
	} else {
		_ = opened.Close()
	}
	return markByte(p.dirs[at.dir], at.offset)
}

// creating comes between finding that there is no file, and making it.
func (p *presence) creating(path string) {
	places, err := placesOf(path)
	isNew := err == nil
	for i, at := range places {
		marked, err := at.isMarked()
		isNew = isNew && !marked && (err == nil || i > 0)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isNew[path] = isNew && !p.marked[path]
}

func (at place) isMarked() (bool, error) {
	dir, err := os.Open(at.dir)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	return byteIsMarked(dir, at.offset)
}

func (p *presence) wasNew(path string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isNew[path]
}
