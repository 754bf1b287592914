package mcptest

import "testing"

// Stage is the old name of [StdioServer].
type Stage = StdioServer

// NewStage is the old name of [NewStdioServer].
func NewStage(t testing.TB) *StdioServer { return NewStdioServer(t) }

// These are the old names of !ignore-shutdown and !stop-reading.
const (
	oldIgnoreShutdown = "!stubborn"
	oldStopReading    = "!deaf"
)
