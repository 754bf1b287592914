package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/warn"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

type upstream struct {
	ledger.Upstream
	// Key stands in addresses for the configuration's path and the name.
	Key string
}

// ToolURL is the address of the page of one of its tools.
func (u upstream) ToolURL(name string) string {
	return "/upstreams/" + u.Key + "/" + url.PathEscape(name)
}

// Withheld counts its tools that wait for approval.
func (u upstream) Withheld() (n int) {
	for _, tool := range u.Tools {
		if tool.Withheld {
			n++
		}
	}
	return n
}

// A project is one configuration's upstreams.
type project struct {
	Config    string
	Upstreams []upstream
}

func keyOf(u ledger.Upstream) string {
	return ledger.Digest(jsontree.Strings(u.Config, u.Name).Append(nil))[:12]
}

func (c *Console) overview(r *http.Request, l *ledger.Ledger) (view, error) {
	all, err := l.Upstreams.List(r.Context())
	if err != nil {
		return view{}, err
	}
	projects := []project{{Config: c.scope}}
	for _, u := range all {
		i := slices.IndexFunc(projects, func(p project) bool { return p.Config == u.Config })
		if i < 0 {
			i, projects = len(projects), append(projects, project{Config: u.Config})
		}
		projects[i].Upstreams = append(projects[i].Upstreams, upstream{u, keyOf(u)})
	}
	projects = slices.DeleteFunc(projects, func(p project) bool { return p.Upstreams == nil })
	stopped, err := l.Calls.List(r.Context(), ledger.Filter{Outcomes: []ledger.Outcome{ledger.Rejected, ledger.Denied, ledger.NotSent, ledger.Unknown}}, 8)
	return view{Title: "Upstreams", Section: "upstreams", template: "overview", Data: struct {
		Projects []project
		Calls    []explain.Call
		Where    string
	}{projects, explain.Calls(stopped...), l.Name()}}, err
}

// findUpstream returns a nil reader if there is no such upstream.
func findUpstream(r *http.Request, l *ledger.Ledger) (upstream, *warn.Reader, error) {
	all, err := l.Upstreams.List(r.Context())
	for _, u := range all {
		if key := keyOf(u); key == r.PathValue("key") {
			return upstream{u, key}, readerFor(u, all), err
		}
	}
	return upstream{}, nil, err
}

// A sealedTool is a tool with the contract that its gateway serves, or would serve
// under another profile.
type sealedTool struct {
	ledger.Tool
	Description string
	Profile     seal.Profile
	Changes     []seal.Change
	SetAside    string
	// Cautions are the warnings of poisoned text and of clients' limits.
	Cautions []seal.Change

	source, contract json.RawMessage
}

func sealTool(tool ledger.Tool, profile seal.Profile) (sealedTool, error) {
	definition, _ := wire.ParseObject(tool.Definition) // The gateway wrote it from an object.
	s := sealedTool{Tool: tool, Description: definition.Text("description"), source: definition.Get("inputSchema")}
	var opts seal.Options
	if err := json.Unmarshal(tool.Sealing, &opts); err != nil {
		return s, err
	}
	s.Profile = opts.Profile
	if tool.Overridden != nil {
		s.contract, s.SetAside = tool.Overridden.Contract, tool.Overridden.Error
		return s, json.Unmarshal(tool.Overridden.Changes, &s.Changes)
	}
	s.Profile = cmp.Or(profile, opts.Profile)
	opts.Profile = s.Profile
	if contract, err := seal.Seal(s.source, opts); err != nil {
		s.SetAside = err.Error()
	} else {
		s.contract, s.Changes = contract.Schema(), contract.Changes()
	}
	return s, nil
}

// readerFor returns what checks the texts of an upstream, given all those in the ledger.
func readerFor(u ledger.Upstream, all []ledger.Upstream) *warn.Reader {
	reader := &warn.Reader{Others: map[string]string{}}
	for _, other := range all {
		for _, tool := range other.Tools {
			switch {
			case other.Config != u.Config:
			case other.Name == u.Name:
				reader.Learn(tool.Definition)
			default:
				definition, _ := wire.ParseObject(tool.Definition) // The gateway wrote it from an object.
				reader.Others[tool.Name], reader.Others[definition.Text("name")] = other.Name, other.Name
			}
		}
	}
	return reader
}

func (s *sealedTool) addCautions(reader *warn.Reader) {
	s.Cautions = slices.Concat(reader.Definition(s.Definition), warn.Limits(s.Name, s.Description, s.contract))
}

// Warnings counts the cautions, and the changes that are warnings.
func (s sealedTool) Warnings() int {
	return len(slices.DeleteFunc(slices.Concat(s.Cautions, s.Changes), func(c seal.Change) bool { return c.Level != seal.Warning }))
}

func noSuch(what string) view {
	return errorPage(http.StatusNotFound, "There is no such "+what, "No gateway that uses this ledger has it now.")
}

func upstreamPage(r *http.Request, l *ledger.Ledger) (view, error) {
	u, reader, err := findUpstream(r, l)
	if reader == nil {
		return noSuch("upstream"), err
	}
	tools := make([]sealedTool, len(u.Tools))
	for i, tool := range u.Tools {
		if tools[i], err = sealTool(tool, ""); err != nil {
			return view{}, err
		}
		tools[i].addCautions(reader)
	}
	return view{Title: u.Name, Section: "upstreams", template: "upstream", Data: struct {
		Upstream upstream
		Tools    []sealedTool
	}{u, tools}}, nil
}

// addressOfTool returns the page of a call's tool under that call's profile, or ""
// if no gateway has the tool now.
func addressOfTool(ctx context.Context, l *ledger.Ledger, c explain.Call) (string, error) {
	all, err := l.Upstreams.List(ctx)
	for _, u := range all {
		if u.Config != c.Config || u.Name != c.Upstream {
			continue
		}
		if name, ok := u.ListedNames()[c.Tool]; ok {
			return address(upstream{u, keyOf(u)}.ToolURL(name), nil, url.Values{"profile": {c.Profile}}), err
		}
	}
	return "", err
}

func toolPage(r *http.Request, l *ledger.Ledger) (view, error) {
	u, reader, err := findUpstream(r, l)
	i := slices.IndexFunc(u.Tools, func(t ledger.Tool) bool { return t.Name == r.PathValue("tool") })
	profile := seal.Profile(r.URL.Query().Get("profile"))
	if i < 0 {
		return noSuch("tool"), err
	}
	if profile != "" && !slices.Contains(seal.Profiles(), profile) {
		return noSuch("profile"), nil
	}
	s, err := sealTool(u.Tools[i], profile)
	s.addCautions(reader)
	source, unused := splitUnused(explain.Lines(s.source))
	folded := map[string]bool{}
	for _, line := range unused {
		folded[line.Path] = true
	}
	s.Changes = slices.DeleteFunc(s.Changes, func(c seal.Change) bool { return folded[c.Path] && c.Level != seal.Warning })
	return view{Title: s.Name, Section: "upstreams", template: "tool", Data: struct {
		Upstream upstream
		Tool     sealedTool
		Profiles []seal.Profile
		Rows     []comparedRow
		Unused   value
	}{u, s, seal.Profiles(), compare(source, explain.Lines(s.contract)), unused}}, err
}
