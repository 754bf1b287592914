package suggestion

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/seal"
)

var schemas = map[string]string{
	"edit": `{"type":"object","required":["path","edits"],"properties":{"path":{"type":"string"},"dryRun":{"type":"boolean"},
		"edits":{"type":"array","items":{"type":"object","required":["oldText","newText"],"properties":{"oldText":{"type":"string"},"newText":{"type":"string"}}}}}}`,
	"read":  `{"type":"object","required":["path"],"properties":{"path":{"type":"string"},"head":{"type":"integer"}}}`,
	"count": `{"type":"object","properties":{"limit":{"type":"integer"},"text":{"type":"string"}}}`,
	"page":  `{"type":"object","properties":{"n":{"type":"integer"}}}`,
	"label": `{"type":"object","properties":{"labels":{"type":"object","additionalProperties":{"type":"string"}},"due":{"type":["string","null"]}}}`,
	"blank": `{"type":"object","properties":{}}`,
	"shut":  `{"type":"object","properties":{},"additionalProperties":false}`,
}

// A project is a configuration with a ledger, in which calls are recorded as its gateway would.
type project struct {
	testing.TB
	file    string
	cfg     *config.Config
	ledger  *ledger.Ledger
	checker *replayer
	at      time.Time
}

func newProject(tb testing.TB, settings string) *project {
	p := &project{TB: tb, file: filepath.Join(tb.TempDir(), "mcpgate.yaml"), at: time.Now().Add(-time.Hour)}
	p.check(os.WriteFile(p.file, []byte("state_dir: ./state # kept\nupstreams:\n  up:\n    command: never-started\n"+settings), 0o600))
	p.load()
	served := ledger.Upstream{Config: p.cfg.Scope(), Name: "up", State: "up"}
	for name, schema := range schemas {
		served.Tools = append(served.Tools, ledger.Tool{Name: "up__" + name, Definition: fmt.Appendf(nil, `{"name":%q,"inputSchema":%s}`, name, schema)})
	}
	first, err := ledger.Start(tb.Context(), p.cfg.Ledger())
	p.check(err)
	first.Upstreams.Publish(func() []ledger.Upstream { return []ledger.Upstream{served} })
	p.check(first.Close())
	p.ledger, err = ledger.Start(tb.Context(), p.cfg.Ledger())
	p.check(err)
	tb.Cleanup(func() { p.check(p.ledger.Close()) })
	tools, _, err := servedTools(tb.Context(), p.ledger, p.cfg.Scope())
	p.check(err)
	p.checker, err = newReplayer(p.cfg.Gateway(nil), tools)
	p.check(err)
	return p
}

func (p *project) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) load() {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	p.check(flags.Set("config", p.file))
	var err error
	p.cfg, err = config.Load(flags)
	p.check(err)
}

// record takes a call as "[CALLER@]TOOL ARGUMENTS".
func (p *project) record(call string) *ledger.Record {
	name, arguments, _ := strings.Cut(call, " ")
	caller, name, named := strings.Cut(name, "@")
	if !named {
		caller, name = "", caller
	}
	p.at = p.at.Add(time.Microsecond)
	r := &ledger.Record{ID: ledger.NewID(), Time: p.at, Outcome: ledger.OK, Route: ledger.Route{
		Config: p.cfg.Scope(), Caller: cmp.Or(caller, ledger.Local), Client: "agent", Model: "small", Upstream: "up", Tool: "up__" + name, Contract: "c",
	}}
	r.Profile = string(p.checker.row(&r.Route).Profile)
	forwarded, err := p.checker.replay(sample{Route: &r.Route, arguments: json.RawMessage(arguments)})
	if err != nil {
		forwarded, r.Outcome, r.Reason, r.Violations = []byte(arguments), ledger.Rejected, ledger.InvalidArguments, violationsOf(err)
	}
	if r.Digest = ledger.Digest(forwarded); p.cfg.RecordArguments == "all" || err != nil && p.cfg.RecordArguments != "none" {
		r.Arguments = json.RawMessage(arguments)
	}
	return r
}

func (p *project) find() *Report {
	p.ledger.Calls.Flush()
	report, err := Find(p.Context(), p.ledger, p.cfg.Gateway(nil), ledger.Filter{})
	p.check(err)
	return report
}

func TestFind(t *testing.T) {
	const (
		tool  = "upstreams.up.overrides."
		wrong = `edit {"path":"f","edits":[{"old_str":"a","new_str":""},{"old_str":"c","new_str":"d"}]}`
		right = `edit {"path":"f","edits":[{"oldText":"a","newText":""},{"oldText":"c","newText":"d"}]}`
		both  = tool + "edit.aliases.new_str: newText; " + tool + "edit.aliases.old_str: oldText"
	)
	for name, c := range map[string]struct {
		settings      string
		calls         []string
		changes, says string
	}{
		"nested aliases, after a retry": {"", []string{wrong, wrong, right, wrong}, both, "saves 3 of 3; changes no call that passed. For 2 of them,"},
		"an alias inside an alias": {"", []string{strings.Replace(wrong, "edits", "changes", 1), right},
			tool + "edit.aliases.changes: edits; " + both, "saves 1 of 1"},
		"an alias is smaller than repair": {"", []string{`read {"Path":"a"}`, `read {"path":"a"}`}, tool + "read.aliases.Path: path", ""},
		"an alias and repair together": {"", []string{`read {"file":"a","head":"2"}`, `read {"path":"a","head":2}`},
			tool + "read.aliases.file: path; " + tool + "read.on_mismatch: repair", ""},
		"no alias without a next call":     {"", []string{`read {"file":"a"}`}, "", "No safe change exists"},
		"nor if that had another value":    {"", []string{`read {"file":"a"}`, `read {"path":"b"}`}, "", ""},
		"nor if another caller made it":    {"", []string{`ann@read {"file":"a"}`, `bob@read {"path":"a"}`}, "", ""},
		"nor if the key was just left out": {"", []string{`read {"path":"a","all":true}`, `read {"path":"a"}`}, "", "would lose what the model asked for"},
		"nor for an empty value":           {"", []string{`count {"text":"a","cursor":""}`, `count {"text":"a"}`}, tool + "count.on_mismatch: repair", ""},
		"nor if two renamings fit":         {"", []string{`edit {"path":"f","edits":[{"a":"x","b":"x"}]}`, `edit {"path":"f","edits":[{"oldText":"x","newText":"x"}]}`}, "", ""},
		"nor if it meant two keys":         {"", []string{`count {"q":1}`, `count {"limit":1}`, `count {"q":"a"}`, `count {"text":"a"}`}, "", ""},

		"repair for a tool":             {"", []string{`page {"n":"1"}`, `page {"n":"2"}`, `page {"n":"two"}`}, tool + "page.on_mismatch: repair", "saves 2 of 3"},
		"repair for a model":            {"", []string{`page {"n":"1"}`, `count {"limit":"1"}`, `read {"path":"a","head":"1"}`}, "models[model: small].on_mismatch: repair", ""},
		"not against the user's choice": {"    overrides: {page: {on_mismatch: reject}}\n", []string{`page {"n":"1"}`}, "", "yours to change"},

		"a key that the client adds": {"models: [{model: small, ignore_fields: [mine]}]\n",
			[]string{`page {"callId":"1"}`, `count {"callId":"2"}`, `blank {"callId":"3"}`}, "models[client: agent].ignore_fields: [callId, mine]", "saves 1 of 1"},
		"not one that a retry left out": {"", []string{`page {"why":"1"}`, `count {"why":"2"}`, `count {}`, `label {"why":"3"}`}, "", ""},
		"nor one that a tool never got": {"", []string{`read {"path":"a"}`, `page {"why":"1"}`, `count {"why":"2"}`, `label {"why":"3"}`}, "", ""},
		"nor one like a declared key":   {"", []string{`page {"limits":1}`, `count {"limits":2}`, `label {"limits":3}`}, "", ""},

		"a patch": {"", []string{`blank {"q":"a","to":[{"id":1}]}`, `blank {"q":"b","null":true}`, `blank {}`},
			tool + `blank.patch: {properties: {q: {type: string}, "null": {type: boolean}, to: {type: array, items: {type: object, properties: {id: {type: number}}}}}}`, ""},
		"not for a tool that forbids arguments": {"", []string{`shut {"q":"a"}`}, "", "forbids arguments"},

		"a profile":                   {"record_arguments: all\n", []string{`page {"n":1}`, `label {"labels":{"a":"b"}}`}, "models[model: small].profile: exact", "(1 replayed)"},
		"not if it changes a call":    {"record_arguments: all\n", []string{`label {"due":null}`, `label {"labels":{"a":"b"}}`}, "", "change or reject 1"},
		"nor if that cannot be told":  {"", []string{`page {"n":1}`, `label {"labels":{"a":"b"}}`}, "", "record_arguments: all"},
		"nor if null changes meaning": {"", []string{`label {"labels":{"a":"b"},"due":null}`}, "", ""},

		"arguments that were not kept": {"record_arguments: none\n", []string{`page {"n":"1"}`}, "", "cannot be replayed"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.settings)
			for _, call := range c.calls {
				p.ledger.Calls.Append(p.record(call))
			}
			report := p.find()
			var changes []string
			for _, change := range report.Changes() {
				changes = append(changes, change.String())
			}
			if got := strings.Join(changes, "; "); got != c.changes || !strings.Contains(report.Text(), c.says) || len(report.Groups) == 0 {
				t.Fatalf("got %s\nwant %s, saying %q\n%s", got, c.changes, c.says, report.Text())
			}

			// The file must then do what the evidence said.
			saved := 0
			for _, g := range report.Groups {
				saved += g.Evidence.Saved
			}
			p.check(Apply(p.cfg, report.Changes()))
			p.load()
			if after := p.find(); after.Resolved != saved || len(after.Changes()) > 0 {
				t.Errorf("%d calls were to be saved, but then:\n%s", saved, after.Text())
			}
		})
	}
}

func TestRepairIsNotSuggestedWhereItWouldUndoForgive(t *testing.T) {
	p := newProject(t, "record_arguments: all\nmodels: [{model: small, on_mismatch: forgive}]\n")
	p.ledger.Calls.Append(p.record(`read {"path":"a","colour":"red"}`))
	p.checker.rows[[2]string{"small", "agent"}] = gateway.ModelRow{Profile: seal.Strict}
	other := p.record(`read {"path":"a","head":"1"}`)
	other.Model = "large"
	p.ledger.Calls.Append(other)
	if report := p.find(); len(report.Changes()) > 0 || !strings.Contains(report.Text(), "change or reject 1 of the calls that passed") {
		t.Error(report.Text())
	}
}

// BenchmarkFind reads a million records, of which a fifth are rejections, no two alike.
func BenchmarkFind(b *testing.B) {
	p := newProject(b, "")
	for i := range 100_000 {
		for _, call := range []string{
			`edit {"path":"f%d","edits":[{"old_str":"a","new_str":"b"}]}`, `edit {"path":"f%d","edits":[{"oldText":"a","newText":"b"}]}`, `page {"n":"%d"}`,
		} {
			p.ledger.Calls.Append(p.record(fmt.Sprintf(call, i)))
		}
		passed := p.record(`read {"path":"a"}`)
		for range 7 {
			passed = new(*passed)
			passed.ID = ledger.NewID()
			p.ledger.Calls.Append(new(*passed))
		}
		if i%400 == 0 {
			p.ledger.Calls.Flush()
		}
	}
	p.ledger.Calls.Flush()
	for b.Loop() {
		if report := p.find(); report.Rejections != 200_000 || len(report.Changes()) != 3 {
			b.Fatal(report.Text())
		}
	}
}

func TestARejectionOfCallToolPointsToCheck(t *testing.T) {
	p := newProject(t, "")
	r := p.record(`page {"n":"1"}`)
	r.Upstream, r.Tool = "mcpgate", "call_tool"
	p.ledger.Calls.Append(r)
	if text := p.find().Text(); !strings.Contains(text, "--tool call_tool | mcpgate check --on-mismatch repair") {
		t.Error(text)
	}
}
