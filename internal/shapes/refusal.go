package shapes

import (
	"errors"
	"fmt"
	"slices"
)

// A Refusal is why an edit was not made, written for a model to act on. It
// names paths and line numbers, but never repeats what a file holds.
type Refusal struct { //nolint:errname // It is an answer more than a failure, like seal.Rejection.
	// Pointer leads to the argument at fault.
	Pointer string
	Rule    string
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Programs rely on these ids, and docs/reference/editing.md lists them. The first four are seal's.
const (
	missingKey     = "missing-key"
	unknownKey     = "unknown-key"
	wrongValue     = "wrong-value"
	tooLarge       = "too-large"
	badPatch       = "bad-patch"
	badPath        = "bad-path"
	noMatch        = "no-match"
	severalMatches = "several-matches"
	noSuchLine     = "no-such-line"
	noSuchFile     = "no-such-file"
	fileExists     = "file-exists"
	notUTF8        = "not-utf8"
	fileTooBig     = "file-too-large"
	unreadable     = "unreadable"
	unsupported    = "unsupported-operation"
)

// OfFiles reports whether a rule is about the files or their server, so that
// breaking it is no fault in the form of the call.
func OfFiles(rule string) bool {
	return slices.Contains([]string{badPath, noMatch, severalMatches, noSuchLine, noSuchFile, fileExists, notUTF8, fileTooBig, unreadable, unsupported}, rule)
}

// Unsupported refuses an edit that the upstream has no way to make.
func Unsupported(format string, args ...any) error { return refuse(unsupported, format, args...) }

func refuse(rule, format string, args ...any) error {
	return &Refusal{Rule: rule, Message: fmt.Sprintf(format, args...)}
}

// withPointer points a refusal at an argument, unless it points somewhere already.
func withPointer(pointer string, err error) error {
	if r, ok := errors.AsType[*Refusal](err); ok && r.Pointer == "" {
		r.Pointer = pointer
	}
	return err
}

// withPath says which file a refusal concerns.
func withPath(path string, err error) error {
	if r, ok := errors.AsType[*Refusal](err); ok {
		r.Message = fmt.Sprintf("%.300s: %s", path, r.Message)
	}
	return err
}
