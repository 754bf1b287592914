package main

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
)

// memory soaks one gateway in each era, and with each kind of upstream.
func (b *bench) memory(ctx context.Context) error {
	upstream, err := startRole(ctx, "upstream", stateless, "")
	if err != nil {
		return err
	}
	defer upstream.stop()
	if err := b.soakWith(ctx, handshake, "stdio", stdioEntry(handshake)); err != nil {
		return err
	}
	if err := b.soakWith(ctx, stateless, "HTTP", entry{URL: upstream.url}); err != nil {
		return err
	}
	return b.corpusMemory(ctx)
}

func (b *bench) soakWith(ctx context.Context, e era, kind string, upstream entry) error {
	s, err := b.connectGateway(ctx, e, "mcpgate", kind, upstream)
	if err != nil {
		return err
	}
	defer s.stop()
	b.target(50, s.idleResident(), "%s: MiB, idle with one small %s upstream", e, kind)

	const steps = 10
	fmt.Printf("\nMiB after each %d calls, %s, %s upstream:", b.soak/steps, e, kind)
	var resident []float64
	for range steps {
		if _, err := s.load(ctx, b.soak/steps, false); err != nil {
			return err
		}
		resident = append(resident, s.resident())
		fmt.Printf(" %.0f", s.resident())
	}
	fmt.Println()
	b.target(1.1, slices.Max(resident[steps/2:])/slices.Max(resident[:steps/2]), "%s: memory in the second half of %d calls, over the first", e, b.soak)
	return nil
}

func (b *bench) corpusMemory(ctx context.Context) error {
	if b.corpus == "" {
		return nil
	}
	folder, _ := filepath.Abs(b.corpus)
	lists, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	if len(lists) == 0 {
		return fmt.Errorf("-corpus: there is no .json file in %s", folder)
	}
	var entries []entry
	for i, list := range lists {
		e := stdioEntry(handshake, "-list="+list)
		e.Prefix = fmt.Sprint("u", i, "_")
		entries = append(entries, e)
	}
	p, err := b.startGateway(ctx, entries...)
	if err != nil {
		return err
	}
	defer p.stop()
	c, err := connect(ctx, p.url, handshake, true)
	if err != nil {
		return err
	}
	for i, list := range lists {
		if !bytes.Contains(c.reply.Bytes(), fmt.Appendf(nil, `"mcpgate/origin":{"upstream":"u%d"`, i)) {
			return fmt.Errorf("no tool of %s was listed", list)
		}
	}
	b.target(200, p.idleResident(), "MiB, with %d tools of %d servers listed", bytes.Count(c.reply.Bytes(), []byte(`"mcpgate/origin"`)), len(lists))
	return nil
}
