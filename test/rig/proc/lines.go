package proc

import "bytes"

// Lines is a command's Stdout or Stderr that is read line by line. Unlike with
// a pipe, every line has been handled by the time the process is Done.
type Lines struct {
	// Each is given a line with its newline, and must not keep it.
	Each func(line []byte) error

	pending []byte
}

func (l *Lines) Write(data []byte) (int, error) {
	l.pending = append(l.pending, data...)
	whole := bytes.LastIndexByte(l.pending, '\n') + 1
	for line := range bytes.Lines(l.pending[:whole]) {
		if err := l.Each(line); err != nil {
			return 0, err
		}
	}
	l.pending = append(l.pending[:0], l.pending[whole:]...)
	return len(data), nil
}
