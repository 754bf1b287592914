package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A caller is one MCP client, with one request in flight at a time.
type caller struct {
	http    *http.Client
	url     string
	era     era
	session string
	tool    string // of the call under way
	reply   bytes.Buffer
}

const statelessMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + string(stateless) + `",` +
	`"io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"}}`

// connect sends initialize if the era has that, and lists the tools, as a client would.
func connect(ctx context.Context, url string, e era, list bool) (*caller, error) {
	c := &caller{http: &http.Client{Transport: pooledTransport()}, url: url, era: e}
	var err error
	if e == handshake {
		err = c.request(ctx, 0, "initialize", fmt.Sprintf(`"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"bench","version":"1"}`, e))
		if err == nil {
			err = c.post(ctx, "", []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
		}
	}
	if err == nil && list {
		err = c.request(ctx, 0, "tools/list", "")
	}
	return c, err
}

func (c *caller) request(ctx context.Context, id int64, method, params string) error {
	if c.era == stateless && params == "" {
		params = statelessMeta
	} else if c.era == stateless {
		params += "," + statelessMeta
	}
	return c.post(ctx, method, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, params))
}

func (c *caller) post(ctx context.Context, method string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {string(c.era)}}
	if c.session != "" {
		request.Header.Set("Mcp-Session-Id", c.session)
	}
	if c.era == stateless {
		request.Header.Set("Mcp-Method", method)
		if method == "tools/call" {
			request.Header.Set("Mcp-Name", c.tool)
		}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if method == "initialize" {
		c.session = response.Header.Get("Mcp-Session-Id")
	}
	c.reply.Reset()
	if _, err := c.reply.ReadFrom(response.Body); err != nil || response.StatusCode < http.StatusMultipleChoices {
		return err
	}
	return fmt.Errorf("%s gave %s: %.300s", method, response.Status, c.reply.Bytes())
}

// call checks that the reply is the upstream's answer to this very call, in full.
func (c *caller) call(ctx context.Context, n int64, w workload) error {
	c.tool = w.tool
	if err := c.request(ctx, n, "tools/call", fmt.Sprintf(`"name":%q,"arguments":{"n":%d,%s}`, w.tool, n, w.arguments)); err != nil {
		return err
	}
	reply, rest := c.reply.Bytes(), w.text
	_, after, found := bytes.Cut(reply, fmt.Appendf(nil, `"got %d.`, n))
	if !found || len(after) <= len(rest) || string(after[:len(rest)]) != rest || after[len(rest)] != '"' {
		return fmt.Errorf("call %d got %.300s", n, reply)
	}
	return nil
}

// A subject is a process with the clients that call it, and what was measured of it.
type subject struct {
	name, upstream string
	*process
	callers []*caller
	samples []sample
}

// A sample is one measurement. Times are in microseconds.
type sample struct{ cpu, p50, p99, rate float64 }

func (s *subject) connect(ctx context.Context, e era, clients int) error {
	for i := range clients {
		c, err := connect(ctx, s.url, e, i == 0)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		s.callers = append(s.callers, c)
	}
	return nil
}

// load makes calls from all callers at once, and returns their latencies in order.
func (s *subject) load(ctx context.Context, calls int, w workload) ([]time.Duration, error) {
	latencies := make([]time.Duration, calls)
	failures := make([]error, len(s.callers))
	var next atomic.Int64
	var running sync.WaitGroup
	for i, c := range s.callers {
		running.Go(func() {
			for n := next.Add(1); n <= int64(calls) && failures[i] == nil; n = next.Add(1) {
				began := time.Now()
				failures[i] = c.call(ctx, n, w)
				latencies[n-1] = time.Since(began)
			}
		})
	}
	running.Wait()
	if err := errors.Join(failures...); err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	slices.Sort(latencies)
	return latencies, nil
}

func (s *subject) measure(ctx context.Context, calls int, w workload) error {
	before, began := s.cpu(), time.Now()
	latencies, err := s.load(ctx, calls, w)
	if err != nil {
		return err
	}
	perSecond := float64(calls) / time.Since(began).Seconds()
	micro := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	s.samples = append(s.samples, sample{micro(s.settledCPU()-before) / float64(calls), micro(latencies[calls/2]), micro(latencies[calls*99/100]), perSecond})
	return nil
}

// compare warms the subjects up, then measures them in turn, so that other load on the machine affects all alike.
func (b *bench) compare(ctx context.Context, subjects []*subject, calls int, w workload) error {
	for _, s := range subjects {
		if _, err := s.load(ctx, calls/8+1, w); err != nil {
			return err
		}
	}
	subjects[len(subjects)-1].settledCPU()
	for range b.rounds {
		for _, s := range subjects {
			if err := s.measure(ctx, calls, w); err != nil {
				return err
			}
		}
	}
	return nil
}

func cpu(s sample) float64  { return s.cpu }
func p50(s sample) float64  { return s.p50 }
func p99(s sample) float64  { return s.p99 }
func rate(s sample) float64 { return s.rate }

// medians returns the median of each figure over the rounds.
func (s *subject) medians() sample {
	of := func(figure func(sample) float64) float64 {
		var all []float64
		for _, x := range s.samples {
			all = append(all, figure(x))
		}
		return median(all)
	}
	return sample{of(cpu), of(p50), of(p99), of(rate)}
}

// ratioTo returns the median of a figure's ratio within each round, since the
// machine's speed drifts from one round to the next.
func (s *subject) ratioTo(other *subject, figure func(sample) float64) float64 {
	ratios := make([]float64, len(s.samples))
	for i := range ratios {
		ratios[i] = figure(s.samples[i]) / figure(other.samples[i])
	}
	return median(ratios)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
