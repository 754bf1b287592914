package budget

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// While it is being checked, JSON takes up to fifty times its size in memory.
const (
	// smallBytes is the most that is checked without waiting.
	smallBytes = 64 << 10
	// heaviestBytes can hold as many values as a document may have, and it is the
	// values that take memory. So a longer document counts for no more.
	heaviestBytes = 512 << 10
	bytesAtOnce   = 2 * heaviestBytes
)

// room is shared by the whole process, as the memory that it stands for is.
var room = semaphore.NewWeighted(bytesAtOnce)

// LimitMemory bounds the bytes of JSON that are being checked at once. Large documents
// wait, in the order that they came, and small ones never do. It returns the error
// of check, which must not call LimitMemory itself, or that of ctx if its turn never came.
func LimitMemory(ctx context.Context, bytes int, check func() error) error {
	if bytes > smallBytes {
		weight := int64(min(bytes, heaviestBytes))
		if err := room.Acquire(ctx, weight); err != nil {
			return err
		}
		defer room.Release(weight)
	}
	return check()
}
