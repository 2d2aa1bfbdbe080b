package doctor

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
)

func (e *exam) examineFile(ctx context.Context) {
	if e.reader = survey.Dial(ctx, e.Lock, e.Settings); e.reader.Err != nil {
		e.find(Fault, "file", errorText(e.reader.Err), "give a path that is the lock's alone, in a local directory that exists; an absolute one has two slashes, as in file//run/lock/billing")
		return
	}
	e.pass("file", "it can be read, and its file system is local")
	dir, name := filepath.Split(e.Spec.Name)
	err := tryDirectory(dir)
	if drafts := filepath.Join(dir, "."+name+".leasehold"); err == nil {
		if err = tryDirectory(drafts); errors.Is(err, os.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		e.find(Fault, "permissions", "a trial write failed: "+errorText(err), "make room there, and let the candidates' user write to that directory")
	} else {
		e.pass("permissions", "may write to its directory, which has room")
	}
	e.checkLatency(e.measure(ctx), false)
}

func tryDirectory(dir string) error {
	f, err := os.CreateTemp(dir, ".leasehold-doctor-")
	if err != nil {
		return err
	}
	_, err = f.WriteString("\n")
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}
