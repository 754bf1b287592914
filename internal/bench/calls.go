package main

import (
	"context"
	"fmt"
)

// A comparison is the subjects of one era, each in front of the same kind of upstream.
type comparison struct {
	direct, proxy, relay, gateway, stdioRelay, stdioGateway subject
}

func (c *comparison) all() []*subject {
	return []*subject{&c.direct, &c.proxy, &c.relay, &c.gateway, &c.stdioRelay, &c.stdioGateway}
}

// compareSubjects starts the subjects, measures them and prints the table.
func (b *bench) compareSubjects(ctx context.Context, e era, clients, calls int, w workload) (*comparison, error) {
	c := &comparison{}
	starts := []struct {
		name, upstream string
		start          func() (*process, error)
	}{
		{"direct", "HTTP", func() (*process, error) { return startRole(ctx, "upstream", e, "") }},
		{"ReverseProxy", "HTTP", func() (*process, error) { return startRole(ctx, "proxy", e, c.direct.url) }},
		{"plain relay", "HTTP", func() (*process, error) { return startRole(ctx, "relay", e, c.direct.url) }},
		{"mcpgate", "HTTP", func() (*process, error) { return b.startGateway(ctx, entry{URL: c.direct.url}) }},
		{"plain relay", "stdio", func() (*process, error) { return startRole(ctx, "relay", e, "") }},
		{"mcpgate", "stdio", func() (*process, error) { return b.startGateway(ctx, stdioEntry(e)) }},
	}
	for i, s := range c.all() {
		p, err := starts[i].start()
		if err != nil {
			return nil, err
		}
		defer p.stop()
		*s = subject{name: starts[i].name, upstream: starts[i].upstream, process: p}
		if err := s.connect(ctx, e, clients); err != nil {
			return nil, err
		}
	}
	if err := b.compare(ctx, c.all(), calls, w); err != nil {
		return nil, err
	}
	printSubjects(c.all())
	return c, nil
}

func (b *bench) smallCalls(ctx context.Context) error {
	for _, e := range []era{handshake, stateless} {
		fmt.Printf("\nSmall calls, %s, %d clients\n", e, b.clients)
		c, err := b.compareSubjects(ctx, e, b.clients, b.calls, smallCall)
		if err != nil {
			return err
		}
		b.target(0.7, c.gateway.ratioTo(&c.relay, cpu), "%s: CPU, HTTP upstream, over the plain relay's", e)
		b.target(0.7, c.stdioGateway.ratioTo(&c.stdioRelay, cpu), "%s: CPU, stdio upstream, over the plain relay's", e)
		b.target(2.2, c.stdioGateway.ratioTo(&c.direct, cpu), "%s: CPU, stdio upstream, over the HTTP upstream's alone", e)
		b.target(1.5, c.gateway.ratioTo(&c.proxy, cpu), "%s: CPU, HTTP upstream, over ReverseProxy's", e)
		b.target(1, c.gateway.ratioTo(&c.relay, p99), "%s: p99, HTTP upstream, over the plain relay's", e)
		b.target(1, c.stdioGateway.ratioTo(&c.stdioRelay, p99), "%s: p99, stdio upstream, over the plain relay's", e)
	}
	return nil
}

func (b *bench) typicalCalls(ctx context.Context) error {
	for _, e := range []era{handshake, stateless} {
		fmt.Printf("\nCalls of %d bytes to a tool with an output schema, %s, %d clients\n", len(issue), e, b.clients)
		c, err := b.compareSubjects(ctx, e, b.clients, max(b.calls/2, 2), typicalCall)
		if err != nil {
			return err
		}
		b.target(1, c.gateway.ratioTo(&c.relay, cpu), "%s: typical call, CPU, HTTP upstream, over the plain relay's", e)
		b.target(1, c.stdioGateway.ratioTo(&c.stdioRelay, cpu), "%s: typical call, CPU, stdio upstream, over the plain relay's", e)
	}
	return nil
}

func (b *bench) largeResults(ctx context.Context) error {
	for _, e := range []era{handshake, stateless} {
		fmt.Printf("\nA result of 1 MiB, %s, one client\n", e)
		c, err := b.compareSubjects(ctx, e, 1, max(b.calls/400, 2), largeResult)
		if err != nil {
			return err
		}
		b.target(1.8, c.gateway.ratioTo(&c.direct, p50), "%s: 1 MiB, HTTP upstream, p50 over a direct call's", e)
		b.target(1.8, c.gateway.ratioTo(&c.proxy, p50), "%s: 1 MiB, HTTP upstream, p50 over ReverseProxy's", e)
		b.target(0.25, c.gateway.ratioTo(&c.relay, p50), "%s: 1 MiB, HTTP upstream, p50 over the plain relay's", e)
		b.target(0.25, c.stdioGateway.ratioTo(&c.stdioRelay, p50), "%s: 1 MiB, stdio upstream, p50 over the plain relay's", e)
	}
	return nil
}

// connectGateway starts a gateway in front of one upstream, and connects its clients.
func (b *bench) connectGateway(ctx context.Context, e era, name, kind string, upstream entry) (*subject, error) {
	p, err := b.startGateway(ctx, upstream)
	if err != nil {
		return nil, err
	}
	s := &subject{name: name, upstream: kind, process: p}
	if err := s.connect(ctx, e, b.clients); err != nil {
		p.stop()
		return nil, err
	}
	return s, nil
}

func (b *bench) largeCatalog(ctx context.Context) error {
	fmt.Printf("\nSmall calls by the number of tools served, %d clients\n", b.clients)
	var subjects []*subject
	for _, tools := range []int{200, 20_000} {
		s, err := b.connectGateway(ctx, handshake, fmt.Sprintf("mcpgate, %d tools", tools), "stdio", stdioEntry(handshake, fmt.Sprint("-tools=", tools)))
		if err != nil {
			return err
		}
		defer s.stop()
		subjects = append(subjects, s)
	}
	// Long enough that the larger heap is collected too.
	if err := b.compare(ctx, subjects, 4*b.calls, smallCall); err != nil {
		return err
	}
	printSubjects(subjects)
	b.target(1.1, subjects[1].ratioTo(subjects[0], cpu), "CPU with 20,000 tools, over that with 200")
	return nil
}
