// Package hint gives an error the next step for the person who reads it:
//
//	hint.Errorf("mount %q: %w", name, err).Try("name %s itself if you mean it", target)
package hint

import (
	"errors"
	"fmt"
	"strings"
)

// mark begins the next step, here and in warnings.
const mark = "\nhint: "

// Error is a cause, and what to do about it.
type Error struct {
	cause error
	next  string
}

func (e *Error) Error() string { return e.cause.Error() + mark + e.next }

func (e *Error) Unwrap() error { return e.cause }

// Cause is an error that has yet to be given its next step.
type Cause struct{ err error }

// Errorf is [fmt.Errorf].
func Errorf(format string, args ...any) Cause { return Cause{fmt.Errorf(format, args...)} }

// Try completes the error.
func (c Cause) Try(format string, args ...any) error {
	return &Error{c.err, fmt.Sprintf(format, args...)}
}

// Or gives an error a next step, unless it has one.
func Or(err error, next string) error {
	if _, has := errors.AsType[*Error](err); has {
		return err
	}
	return &Error{err, next}
}

// Split returns an error's text without its next step, and that step, if it has one.
func Split(err error) (cause, next string) {
	if e, has := errors.AsType[*Error](err); has {
		return strings.Replace(err.Error(), mark+e.next, "", 1), e.next
	}
	return err.Error(), ""
}

// Inline returns an error's text with its next step on the same line.
func Inline(err error) string { return strings.Replace(err.Error(), mark, "; ", 1) }
