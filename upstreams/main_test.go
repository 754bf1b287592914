package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"go.uber.org/goleak"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	goleak.VerifyTestMain(m)
}

type listing struct {
	tools []Tool
	err   error
}

// A testServer is a [Server] with its reports and its log.
type testServer struct {
	*Server
	reports chan listing
	log     mcptest.Log
}

func supervised(t *testing.T, cfg Config) *testServer {
	w := &testServer{reports: make(chan listing, 100)}
	w.Server = Start(cfg, w.log.Logger(), func(l Listing, err error) { w.reports <- listing{l.Tools, err} })
	t.Cleanup(w.Close)
	return w
}

type outcome struct {
	result string
	err    error
}

func (w *testServer) call(ctx context.Context, params string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		result, err := w.Do(ctx, Request{Method: "tools/call", Params: json.RawMessage(params)})
		done <- outcome{string(result), err}
	}()
	return done
}

func names(tools []Tool) (all []string) {
	for _, tool := range tools {
		all = append(all, tool.Name)
	}
	return all
}

func wantError(t *testing.T, err error, pattern string) {
	t.Helper()
	if err == nil || !mcptest.Match(pattern, err.Error()) {
		t.Errorf("got the error %v, want %s", err, pattern)
	}
}

func wantFailure(t *testing.T, got outcome, want error, pattern string) {
	t.Helper()
	if !errors.Is(got.err, want) || errors.Is(got.err, ErrNotSent) == errors.Is(got.err, ErrOutcomeUnknown) {
		t.Errorf("got %+v, want %v", got, want)
	}
	wantError(t, got.err, want.Error()+": "+pattern)
}
