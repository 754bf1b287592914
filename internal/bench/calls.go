package main

import (
	"context"
	"fmt"
)

// A field is the subjects of one era, side by side before the same upstream.
type field struct {
	direct, proxy, relay, gateway, stdioRelay, stdioGateway subject
}

func (f *field) all() []*subject {
	return []*subject{&f.direct, &f.proxy, &f.relay, &f.gateway, &f.stdioRelay, &f.stdioGateway}
}

// race starts a field, measures it and prints the table.
func (b *bench) race(ctx context.Context, e era, clients, calls int, large bool) (*field, error) {
	f := &field{}
	starts := []struct {
		name, upstream string
		start          func() (*process, error)
	}{
		{"direct", "HTTP", func() (*process, error) { return startRole(ctx, "upstream", e, "") }},
		{"ReverseProxy", "HTTP", func() (*process, error) { return startRole(ctx, "proxy", e, f.direct.url) }},
		{"plain relay", "HTTP", func() (*process, error) { return startRole(ctx, "relay", e, f.direct.url) }},
		{"mcpgate", "HTTP", func() (*process, error) { return b.startGateway(ctx, entry{URL: f.direct.url}) }},
		{"plain relay", "stdio", func() (*process, error) { return startRole(ctx, "relay", e, "") }},
		{"mcpgate", "stdio", func() (*process, error) { return b.startGateway(ctx, stdioEntry(e)) }},
	}
	for i, s := range f.all() {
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
	if err := b.compare(ctx, f.all(), calls, large); err != nil {
		return nil, err
	}
	printSubjects(f.all())
	return f, nil
}

func (b *bench) smallCalls(ctx context.Context) error {
	for _, e := range []era{handshake, stateless} {
		fmt.Printf("\nSmall calls, %s, %d clients\n", e, b.clients)
		f, err := b.race(ctx, e, b.clients, b.calls, false)
		if err != nil {
			return err
		}
		b.target(0.7, f.gateway.over(&f.relay, cpu), "%s: CPU, HTTP upstream, over the plain relay's", e)
		b.target(0.7, f.stdioGateway.over(&f.stdioRelay, cpu), "%s: CPU, stdio upstream, over the plain relay's", e)
		b.target(2.3, f.stdioGateway.over(&f.direct, cpu), "%s: CPU, stdio upstream, over the HTTP upstream's alone", e)
		b.target(1.5, f.gateway.over(&f.proxy, cpu), "%s: CPU, HTTP upstream, over ReverseProxy's", e)
		b.target(1, f.gateway.over(&f.relay, p99), "%s: p99, HTTP upstream, over the plain relay's", e)
		b.target(1, f.stdioGateway.over(&f.stdioRelay, p99), "%s: p99, stdio upstream, over the plain relay's", e)
	}
	return nil
}

func (b *bench) largeResults(ctx context.Context) error {
	for _, e := range []era{handshake, stateless} {
		fmt.Printf("\nA result of 1 MiB, %s, one client\n", e)
		f, err := b.race(ctx, e, 1, max(b.calls/400, 2), true)
		if err != nil {
			return err
		}
		b.target(0.25, f.gateway.over(&f.relay, p50), "%s: 1 MiB, HTTP upstream, p50 over the plain relay's", e)
		b.target(0.25, f.stdioGateway.over(&f.stdioRelay, p50), "%s: 1 MiB, stdio upstream, p50 over the plain relay's", e)
	}
	return nil
}

// connectGateway starts a gateway before one upstream, and connects its clients.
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
	if err := b.compare(ctx, subjects, 4*b.calls, false); err != nil {
		return err
	}
	printSubjects(subjects)
	b.target(1.1, subjects[1].over(subjects[0], cpu), "CPU with 20,000 tools, over that with 200")
	return nil
}
