package lock

import "github.com/mcpgate/mcpgate/internal/redact"

// Redactor remains until its callers use package redact.
type Redactor = redact.Redactor

// Hold is the former name of [Check].
func Hold[T Listed](pinned []Item, listed []T, redactor Redactor) Result[T] {
	return Check(pinned, listed, redactor)
}
