package driver

import (
	"errors"
	"fmt"
	"time"
)

// ErrConflict means that a write's condition did not hold, so that nothing was
// written. It doesn't say why: the caller reads to find out.
//
// DeniedError and ThrottledError also promise that nothing was written. After
// any other error the outcome is unknown, and the write may still be applied
// later.
var ErrConflict = errors.New("the lock has changed since it was read")

// DeniedError means that the caller lacks a permission.
type DeniedError struct {
	// Verb, Resource and Namespace name the permission. Namespace is empty in a
	// store that has none.
	Verb, Resource, Namespace string
	// Optional is set if the election works without the permission: for a
	// watch, or for a write that can be made again with Write.Basic.
	Optional bool
	// Err is the store's own answer.
	Err error
}

func (e *DeniedError) Error() string {
	text := fmt.Sprintf("not allowed to %s %s", e.Verb, e.Resource)
	if e.Namespace != "" {
		text += fmt.Sprintf(" in namespace %q", e.Namespace)
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

func (e *DeniedError) Unwrap() error { return e.Err }

// ThrottledError means that the store is overloaded and turned the request away.
type ThrottledError struct {
	// RetryAfter is the pause that the store asked for, or zero.
	RetryAfter time.Duration
	// Err is the store's own answer.
	Err error
}

func (e *ThrottledError) Error() string {
	text := fmt.Sprintf("the store is overloaded and asks for a pause of %s", e.RetryAfter)
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

func (e *ThrottledError) Unwrap() error { return e.Err }
