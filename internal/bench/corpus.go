package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// corpusMemory serves the tools of real servers: each once, and then over again until there are 5,000.
func (b *bench) corpusMemory(ctx context.Context) error {
	if b.corpus == "" {
		return nil
	}
	folder, _ := filepath.Abs(b.corpus)
	lists, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	if len(lists) == 0 {
		return fmt.Errorf("-corpus: there is no .json file in %s", folder)
	}
	p, tools, err := b.serveLists(ctx, lists)
	if err != nil {
		return err
	}
	b.target(75, p.idleResident(), "MiB, with %d tools of %d servers listed", tools, len(lists))
	p.stop()

	var repeated []string
	for count := 0; count < 5000; {
		list := lists[len(repeated)%len(lists)]
		var answer struct{ Tools []json.RawMessage }
		data, err := os.ReadFile(list)
		if err == nil {
			err = json.Unmarshal(data, &answer)
		}
		if err != nil {
			return err
		}
		repeated, count = append(repeated, list), count+len(answer.Tools)
	}
	if p, tools, err = b.serveLists(ctx, repeated); err != nil {
		return err
	}
	defer p.stop()
	p.idleResident()
	b.target(200, p.memory("VmHWM"), "MiB at the peak, while listing %d tools of %d servers", tools, len(repeated))
	return nil
}

// serveLists starts a gateway with an upstream for each list, and lists its tools once.
func (b *bench) serveLists(ctx context.Context, lists []string) (p *process, tools int, err error) {
	var entries []entry
	for i, list := range lists {
		e := stdioEntry(handshake, "-list="+list)
		e.Prefix = fmt.Sprint("u", i, "_")
		entries = append(entries, e)
	}
	if p, err = b.startGateway(ctx, entries...); err != nil {
		return nil, 0, err
	}
	c, err := connect(ctx, p.url, handshake, true)
	for i, list := range lists {
		if err == nil && !bytes.Contains(c.reply.Bytes(), fmt.Appendf(nil, `"mcpgate/origin":{"upstream":"u%d"`, i)) {
			err = fmt.Errorf("no tool of %s was listed", list)
		}
	}
	if err != nil {
		p.stop()
		return nil, 0, err
	}
	return p, bytes.Count(c.reply.Bytes(), []byte(`"mcpgate/origin"`)), nil
}
