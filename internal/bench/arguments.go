package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const largeTools = `{"name":"matrix","inputSchema":{"type":"object","required":["n","v"],"properties":{"n":{"type":"integer"},` +
	`"v":{"type":"array","items":{"type":"array","items":{"type":"number"}}}}}},` +
	`{"name":"upload","inputSchema":{"type":"object","required":["n","v"],"properties":{"n":{"type":"integer"},` +
	`"v":{"type":"string","pattern":"^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"}}}}`

// largeArguments makes many large calls at once, each of which must pass.
func (b *bench) largeArguments(ctx context.Context) error {
	list := filepath.Join(b.dir, "large-tools.json")
	if err := os.WriteFile(list, fmt.Appendf(nil, `{"tools":[`+echoFormat+`,%s]}`, "", largeTools), 0o600); err != nil {
		return err
	}
	upstream, err := start(ctx, os.Args[0], "role", "-role=upstream", "-revision="+string(handshake), "-list="+list)
	if err != nil {
		return err
	}
	defer upstream.stop()
	row := "[" + strings.Repeat("1,22,33,44,55,", 7) + "1,22,33,44,55]"
	if err := b.burst(ctx, upstream, 30, "matrix", "["+strings.Repeat(row+",", 4999)+row+"]"); err != nil {
		return err
	}
	return b.burst(ctx, upstream, 24, "upload", `"`+strings.Repeat("QUJD", 500_000)+`"`)
}

// burst sends one value to a new gateway from many clients, while one more makes small calls.
func (b *bench) burst(ctx context.Context, upstream *process, clients int, tool, value string) error {
	p, err := b.startGateway(ctx, entry{URL: upstream.url})
	if err != nil {
		return err
	}
	defer p.stop()
	s := &subject{name: "mcpgate", process: p}
	if err := s.connect(ctx, handshake, clients+1); err != nil {
		return err
	}
	failures := make([]error, clients)
	var large sync.WaitGroup
	began := time.Now()
	for i, c := range s.callers[1:] {
		large.Go(func() {
			failures[i] = c.request(ctx, 1, "tools/call", fmt.Sprintf(`"name":%q,"arguments":{"n":%d,"v":%s}`, tool, i, value))
			if failures[i] == nil && !bytes.Contains(c.reply.Bytes(), fmt.Appendf(nil, `"got %d."`, i)) {
				failures[i] = fmt.Errorf("call %d of %s got %.300s", i, tool, c.reply.Bytes())
			}
		})
	}
	during, done := context.WithCancel(ctx)
	go func() { large.Wait(); done() }()
	var small []time.Duration
	for err == nil && (len(small) == 0 || during.Err() == nil) {
		sent := time.Now()
		err = s.callers[0].call(ctx, int64(len(small)), smallCall)
		small = append(small, time.Since(sent))
	}
	large.Wait()
	took := time.Since(began)
	if err := errors.Join(append(failures, err)...); err != nil {
		return err
	}

	slices.Sort(small)
	name := fmt.Sprintf("%d calls of %d KB to %s at once", clients, len(value)/1000, tool)
	fmt.Printf("\n%s passed in %.1f s. Meanwhile %d small calls took %v at the median, and %v at most.\n",
		name, took.Seconds(), len(small), small[len(small)/2].Round(time.Microsecond), small[len(small)-1].Round(time.Millisecond))
	b.target(500, p.memory("VmHWM"), "%s: MiB at the peak", name)
	b.target(0.25, small[len(small)-1].Seconds()/took.Seconds(), "%s: the slowest small call, over the time for all", name)
	return nil
}
